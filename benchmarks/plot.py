"""The peers' table as a picture: each peer's time as a multiple of Lemmalog's, on a logarithmic axis."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from report import Time

PEERS = {"DuckDB": ("#0072b2", "o"), "clingo": ("#009e73", "s"), "Pathway": ("#d55e00", "D")}
# For each panel: our column, and those of the peers that differ from their names.
PANELS = {
    "Load": ("Lemmalog", {}),
    "Mean update (DuckDB and clingo recompute)": ("Lemmalog's update", {"Pathway": "Pathway's update"}),
}


def _panel(axes, rows, ours, columns):
    for line, row in enumerate(rows):
        for offset, (peer, (colour, marker)) in enumerate(PEERS.items(), -1):
            if isinstance(cell := row[columns.get(peer, peer)], Time):
                ratio, height = cell.seconds / row[ours].seconds, line + offset / 4
                axes.plot([1, ratio], [height, height], color=colour, linewidth=1.5)
                axes.plot(
                    ratio, height, ">" if cell.over else marker, color=colour, fillstyle="none" if cell.over else "full"
                )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axes.set_yticks(range(len(rows)), [row["Workload"] for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(axis="x", alpha=0.3)


def draw(rows, file):
    scales = list(dict.fromkeys(row["Scale"] for row in rows))
    figure = Figure((12, 1 + 4 * len(scales)), layout="constrained")
    grid = figure.subplots(len(scales), len(PANELS), squeeze=False, sharex="col")
    for scale, panels in zip(scales, grid, strict=True):
        for axes, (title, columns) in zip(panels, PANELS.items(), strict=True):
            _panel(axes, [row for row in rows if row["Scale"] == scale], *columns)
            axes.set_title(f"{title}, scale {scale}")
    for axes in grid.flat:
        least, most = axes.get_xlim()
        axes.set_xlim(least := min(least, 0.1), most)
        axes.axvspan(least, 1, color="#fbe3e0", zorder=0)
        axes.tick_params(labelbottom=True)
    figure.supxlabel("The peer's time as a multiple of Lemmalog's. In the shaded part, Lemmalog is slower.")
    keys = [Line2D([], [], color=colour, marker=marker, label=peer) for peer, (colour, marker) in PEERS.items()]
    keys.append(Line2D([], [], color="grey", marker=">", fillstyle="none", label="stopped at the time limit"))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.savefig(file, dpi=100)
