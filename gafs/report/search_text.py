"""Sentences about the search: its objective, pressure and final selection."""

from gafs.report.metric_formatting import MetricFormatter
from gafs.report.summary_text import get_feature_noun
from gafs.result import Result


def format_definitions(result: Result) -> str:
    has_costs = result.settings.get("feature_costs")
    total = "the total cost" if has_costs else f"the {get_feature_noun(result)}s"
    return (
        "A mask is one subset, and its Fitness is C x FS + (1 - C) x FE; lower is better. FS is "
        f"its percentage of {total}, from 0 for the minimum to 100 for all. FE is "
        f"{MetricFormatter.from_result(result).definition}. C is the pressure."
    )


def format_search_notes(result: Result) -> list[str]:
    notes = [
        format_definitions(result),
        f"The selected subset has Fitness {result.fitness:.2f}, FS {result.fs:.2f} and FE "
        f"{result.fe:.2f}: validation scores used for selection, not estimates of test error.",
        *_describe_stages(result),
        *_describe_pressure(result),
        *_explain_final_selection(result),
    ]
    if result.settings.get("search_params"):
        changed = result.settings["search_params"].items()
        listed = ", ".join(f"{name.split('__')[-1]}={value}" for name, value in changed)
        notes.append(f"Candidates had a shorter training than the final model ({listed}).")
    if result.failures:
        count, reason = sum(result.failures.values()), next(iter(result.failures))
        notes.append(f"{count:,} mask(s) failed and were discarded. The first error was: {reason}")
    return notes + ["The time limit ended the search."] * (result.stop_reason == "time_limit")


def _describe_stages(result: Result) -> list[str]:
    if len(stages := result.stages or []) < 2:
        return []
    counts = ", ".join(f"{stage['offspring_count']:,} in {stage['name']}" for stage in stages)
    notes = [f"Offspring by stage: {counts}."]
    if origin := result.origin:
        source = "your start" if origin["operator"] == "start" else origin["operator"]
        position = f"generation {origin['generation']} of {origin['stage']}"
        notes.append(f"The selected subset came from {source}, in {position}.")
    return notes


def _describe_pressure(result: Result) -> list[str]:
    settings = result.settings
    if settings.get("min_features") == settings.get("max_features") is not None:
        return []
    unit = "unit of cost" if settings.get("feature_costs") else get_feature_noun(result)
    price = ""
    if result.price:
        price = f", at which a {unit} must reduce FE by {result.price:.3g} percentage points"
    prefix = "The automatic pressure was" if settings.get("auto") else "The pressure was"
    best, notes = result.front[-1], [f"{prefix} {result.pressure:g}{price}."]
    if best["indices"] != result.indices:
        notes.append(f"The most accurate mask has {best['n_selected']:,}, at FE {best['fe']:.2f}.")
    if best["fe"] < result.fe - 1 and result.pressure and not settings.get("auto"):
        notes.append("A lower pressure selects more.")
    return notes


def _explain_final_selection(result: Result) -> list[str]:
    best = result.best_scored
    if not best or best["indices"] == result.indices:
        return []
    if result.picked:
        reason = "the size was chosen manually"
    elif result.stages and result.settings.get("tolerance") is None:
        reason = "that score has selection bias, and its gain was too small or too uncertain"
    elif result.rehearsal and not result.stages:
        reason = "that score overfits so few rows, and the selected subset was cross-validated"
    elif result.settings.get("auto"):
        reason = "on refits the selected subset was the smallest within the tolerance of the best"
    else:
        reason = "that score has selection bias, and on refits it was no better"
    size, fe = best["n_selected"], best["fe"]
    return [f"A mask of {size:,} had the best validation score (FE {fe:.2f}), but {reason}."]
