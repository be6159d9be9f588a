"""From a problem to its winner: the plan, the loop, the rehearsal, the pick and checkpoints."""
