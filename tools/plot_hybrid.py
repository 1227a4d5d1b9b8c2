"""Plots the hybrid study. It needs matplotlib.

meshlet-render bench --suite hybrid --json > hybrid.json
python tools/plot_hybrid.py hybrid.json docs/images/hybrid.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

MODES = {"SOFTWARE": "all software", "one pixel in software": "one pixel in software"}
MODES |= {"AUTO": "tuned split"}
# Matsubayashi, "Software Rasterizer", Kernel/VM Tokyo 19, 2026
PUBLISHED = {
    "4M": {"RTX 2080": 1.30, "RTX 4090": 1.26, "610M": 1.02, "RX 9070 GRE": 0.57, "Arc B50": 0.25},
    "11M": {"RTX 4090": 0.99, "610M": 0.98},
}


def main(source: Path, target: Path) -> None:
    report = json.loads(source.read_bytes())
    times: dict[str, dict[str, dict[str, float]]] = {}
    for row in report["results"]:
        by_size = times.setdefault(row["scene"], {}).setdefault(row["what"], {})
        by_size[f"{row['size'][1]}p"] = row["median_ms"]

    figure, grid = plt.subplots(2, 3, figsize=(11, 6), sharey=True, layout="constrained")
    for axes, (size, published) in zip(grid, PUBLISHED.items(), strict=True):
        for plot, kind in zip(axes, ("opaque", "translucent"), strict=False):
            scene = times[f"{size} {kind}"]
            for (mode, label), style in zip(MODES.items(), ("o-", "s-", "x--"), strict=True):
                ratios = [ms / scene["HARDWARE"][key] for key, ms in scene[mode].items()]
                plot.plot(list(scene[mode]), ratios, style, label=label)
            plot.set(title=f"{size} {kind}, {report['device']['name']}", yscale="log")
        axes[2].bar(list(published), list(published.values()), color="grey")
        axes[2].set_title("Published, one pixel in software")
        axes[2].tick_params(axis="x", labelsize=8)
        axes[0].set_ylabel("time / all hardware")
        for plot in axes:
            plot.axhline(1, color="black", linewidth=0.6)
    grid[0][0].legend(fontsize=8)
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
