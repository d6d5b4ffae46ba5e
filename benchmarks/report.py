"""Rendering stored results as Markdown tables, and writing them between the documents' markers."""

import re
import sys
from pathlib import Path

from timing import format_duration, format_number
lazy from pictures import draw_example_plot, draw_speed_chart

ROOT = Path(__file__).parents[1]
MARKED_TABLE = re.compile(r"(?s)<!-- (?!end )(\w+) -->\n.*?<!-- end -->")


def format_speedup(job, peer):
    speedup = job["speedups"].get(peer)
    if speedup is None:
        return ""
    text = f"**{format_number(speedup)}**" if speedup < 1 else format_number(speedup)
    return f"{text} (other values)" if peer in job["mismatches"] else text


def build_table(section):
    """Return the header and the rows of a section. Jobs get one column for each peer."""
    if "table" in section:
        return section["table"]
    jobs = {name: job for name, job in section["jobs"].items() if job}
    peers = list(dict.fromkeys(peer for job in jobs.values() for peer in job["speedups"]))
    kernels = sorted({job["kernel"].replace("avx", "AVX") for job in jobs.values()})
    has_costs = any(job["cost"] for job in jobs.values())
    rows = []
    for name, job in jobs.items():
        speedups = [format_speedup(job, peer) for peer in peers]
        rows.append([name, format_duration(job["seconds"]), *speedups])
        if has_costs:
            cost = job["cost"]
            rows[-1].append(f"{format_number(cost[0])} x {cost[1]}" if cost else "")
    return ["job", f"fitline, {' and '.join(kernels)}", *peers, *["cost"] * has_costs], rows


def format_markdown(header, rows):
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *rows])


def write_documents(results):
    """Replace each table whose results are complete. The other tables stay as they are."""

    def replace_table(match):
        section = results.get(match[1])
        if section is None or not all(section.get("jobs", {}).values()):
            print(f"The table {match[1]} is unchanged: results are missing.", file=sys.stderr)
            return match[0]
        return f"<!-- {match[1]} -->\n{format_markdown(*build_table(section))}<!-- end -->"

    for path in (ROOT / "README.md", ROOT / "docs" / "benchmarks.md"):
        text = MARKED_TABLE.sub(replace_table, path.read_text(encoding="utf-8"))
        path.write_text(text, encoding="utf-8")
    draw_example_plot(ROOT / "docs" / "plot.png")
    draw_speed_chart(results, ROOT / "docs" / "speed.png")
