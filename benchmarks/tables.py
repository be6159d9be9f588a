"""Regenerate the tables in docs/benchmarks.md from results/."""

import json
import re
from itertools import pairwise

import pandas as pd

from benchmarks.common import ROOT
from benchmarks.datasets import DATASETS

PAGE = ROOT / "docs/benchmarks.md"


def load_results(name):
    return json.loads((ROOT / f"results/{name}.json").read_text(encoding="utf-8"))


def load_rows(name, key):
    """Return the rows of benchmark `name` that contain `key`."""
    return pd.DataFrame([row for row in load_results(name)["rows"] if key in row])


def format_mean(values, digits=2):
    """Format the mean of `values`, with the standard deviation if there are several."""
    values = pd.Series(values, dtype=float).dropna()
    if values.empty:
        return ""
    return f"{values.mean():,.{digits}f}" + f" ± {values.std():.{digits}f}" * (len(values) > 1)


def summarize_results(name, keys, **columns):
    """Return one row per value of `keys`. A column is (numeric field, digits) or a text field."""
    table = []
    for values, group in load_rows(name, keys[0]).groupby(keys, sort=False):
        row = dict(zip(keys, values, strict=True))
        for title, field in columns.items():
            text = (
                group[field].iloc[0]
                if isinstance(field, str)
                else format_mean(group[field[0]], field[1])
            )
            row[title.replace("_", " ")] = text
        table.append(row)
    return table


def compute_paired_gain(gafs_scores, baseline_scores):
    """Return the mean paired gain and its standard error. A single baseline run is broadcast."""
    gains = (
        gafs_scores - (baseline_scores.iloc[0] if len(baseline_scores) == 1 else baseline_scores)
    ).dropna()
    return gains.mean(), gains.sem()


def classify_gain(gain, error):
    """Classify `gain` with a symmetric threshold of two standard errors."""
    return "tie" if abs(gain) <= 2 * error else "better" if gain > 0 else "**worse**"


def format_gain(gafs_scores, baseline_scores):
    gain, error = compute_paired_gain(gafs_scores, baseline_scores)
    return {"gain ± SE": f"{gain:+.2f} ± {error:.2f}", "verdict": classify_gain(gain, error)}


def get_scores(runs):
    """Return each method's scores, indexed by seed."""
    return {method: group.set_index("seed").score for method, group in runs.groupby("method")}


def compare_with_baselines(data, method="gafs"):
    """Yield the gain over each baseline. The standard error is across the datasets' means."""
    dataset_scores = [get_scores(runs) for _, runs in data.dropna(subset="score").groupby("data")]
    for baseline in data.dropna(subset="score").method.unique():
        if baseline.startswith("gafs"):
            continue
        pairs = [
            compute_paired_gain(scores[method], scores[baseline])
            for scores in dataset_scores
            if baseline in scores
        ]
        verdicts = [classify_gain(*pair) for pair in pairs]
        counts = (verdicts.count(label) for label in ("better", "tie", "**worse**"))
        overall = format_gain(pd.Series([gain for gain, _ in pairs]), pd.Series([0]))
        yield {
            "baseline": baseline,
            **overall,
            "datasets: better, tie, worse": ", ".join(map(str, counts)),
        }


def load_equal_size_rows():
    data = load_rows("equal_size", "data")
    return data[~data.method.isin(["pca", "all features", "random"])]


def summarize_by_dataset(field, methods):
    data = load_rows("equal_size", "data")
    for name, (_, _, size) in DATASETS.items():
        group, row = data[data.data == name], {"data": f"{name} ({size})"}
        for method in methods:
            runs = group[group.method == method]
            has_timed_out = len(runs) and runs.score.isna().all()
            row[method] = "timeout" if has_timed_out else format_mean(runs[field], 1) or "not run"
            if method in ("rfe", "sfs", "lassonet") and not has_timed_out and runs.capped.any():
                row[method] += ", stopped early"
        yield row


def compare_with_best_baseline():
    data = load_equal_size_rows().dropna(subset="score")
    for name in DATASETS:
        baseline_scores = get_scores(group := data[data.data == name])
        gafs_scores, seconds = baseline_scores.pop("gafs"), group.groupby("method").seconds.mean()
        best = min(
            baseline_scores,
            key=lambda method: compute_paired_gain(gafs_scores, baseline_scores[method])[0],
        )
        times = {
            "gafs seconds": f"{seconds['gafs']:.1f}",
            "baseline seconds": f"{seconds[best]:.1f}",
        }
        yield {
            "data": name,
            "best baseline": best,
            **format_gain(gafs_scores, baseline_scores[best]),
            **times,
        }


def summarize_recovery():
    for method, runs in load_rows("known_truth", "problem").groupby("method", sort=False):
        means = runs.groupby("seed")[["f1", "exact", "false_count", "seconds"]].mean()
        yield {
            "method": method,
            "F1": format_mean(means.f1, 3),
            "exactly right, %": format_mean(100 * means.exact, 0),
            "false columns": format_mean(means.false_count),
            "CPU seconds": format_mean(means.seconds, 1),
        }


def summarize_ablation():
    """Yield each variant's gain over the previous one, paired by dataset and seed."""
    for stage, runs in load_rows("ablation", "stage").groupby("stage", sort=False):
        scores = runs.pivot_table("score", ["data", "seed"], "variant", sort=False)
        for previous, variant in pairwise(scores):
            yield {
                "stage": stage,
                "variant": variant,
                **format_gain(scores[variant], scores[previous]),
            }
        yield {
            "stage": stage,
            "variant": "all three",
            **format_gain(scores.iloc[:, -1], scores.iloc[:, 0]),
        }


def summarize_few_rows():
    data = load_rows("few_rows", "data")
    for name, runs in [*data.groupby("data", sort=False), ("all", data)]:
        means = {method: f"{runs[method].mean():.1f}" for method in ("gafs", "rfe")}
        yield {"data": name, **means, **format_gain(runs.gafs, runs.rfe)}


def summarize_small_datasets():
    data = load_rows("equal_size", "data")
    small_runs = data[
        data.method.isin(["gafs", "rfe"]) & data.data.isin(data.data[data.seed == 19])
    ]
    table = small_runs.pivot_table("score", ["data", "seed"], "method")
    first_splits = table[table.index.get_level_values("seed") < 20]
    for name, group in [
        *table.groupby("data"),
        ("all", table),
        ("all, the first 20 splits", first_splits),
    ]:
        means = {method: f"{group[method].mean():.2f}" for method in group}
        yield {"data": name, **means, **format_gain(group.gafs, group.rfe)}


def load_suite_rows(part):
    """Return the rows of `part`, with `extra` (excess loss) and `score` (negative loss)."""
    data = load_rows("everyday", "part").set_index(["data", "seed"])
    data = data.join(data[data.method == "judge"].loss.rename("whole")).reset_index()
    data = data[data.part == part]
    return data.assign(extra=data.loss - data.whole, score=-data.loss)


def summarize_suite(part):
    for method, runs in load_suite_rows(part).groupby("method", sort=False):
        splits = runs.pivot_table("extra", "data", "seed")
        yield {
            "method": method,
            "selected": f"{runs.kept.mean():.1f}",
            "excess loss": format_mean(splits.mean()),
            "worst table": format_mean(splits.max(), 1),
            "CPU seconds": f"{runs.seconds.mean():.1f}",
        }


def compare_suite_baselines():
    for method in ("gafs boosting", "gafs mlp"):
        yield from (
            {"method": method} | row
            for row in compare_with_baselines(load_suite_rows("equal"), method)
        )


def summarize_budgets():
    """Yield each budget's gain over the previous budget."""
    runs, previous_score = load_suite_rows("budget"), None
    for method, group in runs.groupby("method", sort=False):
        row = {"generations": method.split()[-1], "CPU seconds": f"{group.seconds.mean():.1f}"}
        row["excess loss"] = f"{group.extra.mean():.2f}"
        score = group.groupby("data").score.mean()
        yield row | (
            {"gain ± SE": "", "verdict": ""}
            if previous_score is None
            else format_gain(score, previous_score)
        )
        previous_score = score


def summarize_all_features_loss():
    losses = load_suite_rows("all").pivot_table("loss", "seed", "method")
    yield {"judge": format_mean(losses.judge), "default MLP": format_mean(losses["gafs mlp"])}


def load_target_rows(task_name):
    data = load_rows("targets", "kind")
    return data[data.kind == task_name]


def summarize_targets(task_name):
    for name, runs in load_target_rows(task_name).groupby("data", sort=False):
        seconds, scores = (
            runs.groupby("method").seconds.mean(),
            get_scores(runs.dropna(subset="score")),
        )
        yield {
            "data": name,
            **{
                method: format_mean(scores[method], 1)
                for method in sorted(scores, key="gafs".__ne__)
            },
            "gafs CPU seconds": f"{seconds['gafs']:.1f}",
            "with one target": f"{seconds['one target']:.1f}",
        }


def count_matching_rows(name, key, **conditions):
    """Count the rows that meet each of `conditions`, for each value of `key`."""
    for value, group in load_rows(name, key).groupby(key, sort=False):
        counts = {
            title.replace("_", " "): f"{int(predicate(group).sum())} of {len(group)}"
            for title, predicate in conditions.items()
        }
        yield {key: value, **counts}


def summarize_estimates():
    trials = load_rows("honesty", "case").query("trial in ('noise', 'coverage')")
    for case, runs in trials.groupby("case", sort=False):
        noise, coverage = (runs[runs.trial == trial] for trial in ("noise", "coverage"))
        groups = {
            "all": coverage,
            **{m: coverage[coverage.method == m] for m in ("hold-out", "nested")},
        }
        yield {
            "case": case,
            "false positives": f"{noise.found.sum()} of {len(noise)}",
            **{
                f"coverage: {name}": f"{group.covered.sum()} of {len(group)}" * (len(group) > 0)
                for name, group in groups.items()
            },
        }


def summarize_holdout_coverage():
    for case, runs in (
        load_rows("honesty", "covered").query("trial == 'holdout_coverage'").groupby("case")
    ):
        yield {"case": case, "coverage": f"{runs.covered.sum()} of {len(runs)}"}


def summarize_dependence():
    for case, runs in load_rows("honesty", "detected").groupby("case", sort=False):
        yield {
            "case": case,
            "false positives": f"{runs.false_positive.sum()} of {len(runs)}",
            "detected": f"{runs.detected.sum()} of {len(runs)}",
        }


def summarize_group_detection():
    for family, runs in load_rows("group_detection", "family").groupby("family", sort=False):
        yield {
            "data": family,
            "files": len(runs),
            "with a detected id": runs.id_columns.map(bool).sum(),
            "with detected groups": (runs.grouped_by.notna() | runs.near_duplicates).sum(),
        }


def summarize_kill_recovery():
    trials = load_rows("faults", "kill")
    yield {
        "trials": len(trials),
        "killed before the end": trials.killed.sum(),
        "of those, with masks saved": (trials.killed & (trials.masks_saved > 0)).sum(),
        "identical after resume": trials.identical.sum(),
    }


def summarize_interfaces():
    seconds = load_rows("interfaces", "feature").pivot_table(
        "seconds", "feature", ["via", "size"], sort=False
    )
    seconds.columns = [", ".join(column) for column in seconds.columns]
    return seconds.map(lambda value: format_mean([value])).reset_index()


JUDGE_COLUMNS = {
    "features": ("n_selected", 0),
    "accuracy": ("score", 2),
    "judged_Fitness": ("fitness", 2),
}
SECONDS, MEGABYTES = {"seconds": ("seconds", 1)}, {"MB": ("megabytes", 0)}
TABLES = {
    "environment": lambda: [load_results("main_job")["environment"]],
    "main": lambda: summarize_results("main_job", ["run"], **JUDGE_COLUMNS, **SECONDS, **MEGABYTES),
    "exact": lambda: summarize_results(
        "main_job", ["pixels"], SVC_accuracy=("score", 2), **SECONDS
    ),
    "small": lambda: summarize_results("main_job", ["few rows"], **SECONDS),
    "everyday equal": lambda: summarize_suite("equal"),
    "everyday rivals": compare_suite_baselines,
    "everyday free": lambda: summarize_suite("free"),
    "budgets": summarize_budgets,
    "everyday all": summarize_all_features_loss,
    "several": lambda: summarize_targets("several"),
    "survival": lambda: summarize_targets("survival"),
    "target rivals": lambda: [
        *compare_with_baselines(load_target_rows("several")),
        *compare_with_baselines(load_target_rows("survival")),
    ],
    "race": lambda: summarize_results("ga_peer", ["race"], **JUDGE_COLUMNS, **SECONDS),
    "overhead": lambda: summarize_results(
        "ga_peer", ["model"], gafs=("gafs", 0), peer=("peer", 0), ratio=("ratio", 1)
    ),
    "peers": lambda: summarize_by_dataset(
        "score", ("gafs", "genetic-opt", "rfe", "sfs", "lassonet")
    ),
    "baselines": lambda: summarize_by_dataset(
        "score", ("tree importance", "l1", "random", "pca", "all features")
    ),
    "rivals": lambda: compare_with_baselines(load_equal_size_rows()),
    "luckiest": compare_with_best_baseline,
    "few rows": summarize_small_datasets,
    "sweep": lambda: summarize_results("pressures", ["pressure"], **JUDGE_COLUMNS, **SECONDS),
    "front": lambda: summarize_results(
        "pressures", ["front"], validation_FE=("fe", 2), accuracy=("score", 2)
    ),
    "ablation": summarize_ablation,
    "recovery": summarize_recovery,
    "stability": lambda: summarize_results(
        "known_truth",
        ["table"],
        Jaccard=("jaccard", 2),
        sizes="sizes",
        fewest_offspring=("min_offspring", 0),
    ),
    "fifteen columns": summarize_few_rows,
    "xor": lambda: count_matching_rows(
        "hard_cases", "noise", exact_recovery=lambda runs: runs.exact
    ),
    "jobs": lambda: summarize_results("scaling", ["jobs"], **SECONDS),
    "shapes": lambda: summarize_results(
        "scaling",
        ["shape"],
        **SECONDS,
        **MEGABYTES,
        MB_as_float32=("float32_megabytes", 0),
    ),
    "reading": lambda: summarize_results(
        "scaling", ["csv"], pandas=("pandas_seconds", 2), gafs=("seconds", 2), ratio=("ratio", 2)
    ),
    "networks": lambda: summarize_results(
        "networks", ["model", "features"], test=("test", 2), validation=("validation", 2), **SECONDS
    ),
    "parity": lambda: summarize_results(
        "networks", ["parity"], cells=("n_selected", 1), Fitness=("fitness", 3)
    )[1:],
    "original": lambda: summarize_results("networks", ["system"], **JUDGE_COLUMNS, **SECONDS),
    "estimate": summarize_estimates,
    "tables": lambda: summarize_results(
        "real_tables",
        ["table"],
        selected=("n_selected", 0),
        of=("n_features_in", 0),
        metric="metric",
        estimate="method",
        significant="found",
        test=("fe", 1),
        all_features=("fe_all_features", 1),
        dummy_baseline=("fe_constant", 1),
        **SECONDS,
    ),
    "kills": summarize_kill_recovery,
    "signals": lambda: summarize_results(
        "faults",
        ["signal", "moment"],
        seconds_to_exit=("seconds", 2),
        status="status",
        orphaned_workers="workers_left",
    ),
    "limits": lambda: summarize_results("faults", ["limit"], **SECONDS),
    "checkpoint": lambda: summarize_results(
        "faults", ["saves"], percent_of_the_search=("percent", 2)
    ),
    "memory": lambda: summarize_results(
        "faults", ["evaluations"], cache_MB=("cache_mb", 1), other_MB=("other_mb", 1)
    ),
    "cluster": lambda: summarize_results(
        "cluster",
        ["pause", "population"],
        ms_per_evaluation=("milliseconds_each", 1),
        speed_up=("speed_up", 1),
    ),
    "holdout": summarize_holdout_coverage,
    "dependence": summarize_dependence,
    "group detection": summarize_group_detection,
    "interfaces": summarize_interfaces,
    "installs": lambda: summarize_results(
        "installs",
        ["python", "source"],
        scikit_learn="scikit_learn",
        pixels="n_selected",
        test_error=("test_fe", 2),
    ),
}


def format_markdown(table):
    table = pd.DataFrame(table)
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy(dtype=object)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def render_tables(page):
    def render_table(match):
        return f"<!-- {match[1]} -->\n{format_markdown(TABLES[match[1]]())}<!-- end -->"

    return re.sub(r"<!-- ([a-z ]+) -->\n.*?<!-- end -->", render_table, page, flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(render_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
