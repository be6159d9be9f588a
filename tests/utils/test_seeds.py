from itertools import product

from gafs.utils.seeds import derive_seed


def test_distinct_keys_give_distinct_seeds():
    keys = [key for length in range(4) for key in product(range(4), repeat=length)]
    assert len({derive_seed(7, *key) for key in keys}) == len(keys)
