"""Runs the `seam` command as a user does, alone and under MPI's launcher."""

import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

SEAM = os.environ["SEAM_COMMAND"]
FAULTY_SEAM = os.environ["SEAM_FAULTY_COMMAND"]
LAUNCHER = os.environ["SEAM_LAUNCHER"].split()
BRIEFLY = ("--time", "0.01")

Result = subprocess.CompletedProcess[str]


def run(*arguments: str, ranks: int = 0, program: str = SEAM) -> Result:
    launch = [*LAUNCHER, str(ranks)] if ranks else []
    return subprocess.run(
        [*launch, program, *arguments],
        capture_output=True,
        encoding="utf-8",
        timeout=500,
        check=False,
    )


def one_quadrilateral() -> bytes:
    corners = [(0, 0), (1, 0), (1, 1), (0, 1)]
    vertices = b"".join(struct.pack("<i3d", i + 1, *xy, 0) for i, xy in enumerate(corners))
    return struct.pack("<3i", 1, 2, 1) + vertices + struct.pack("<2i", 0, 0)


class CommandTest(unittest.TestCase):
    def output(self, *arguments: str, ranks: int = 0) -> str:
        result = run(*arguments, ranks=ranks)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def report(self, *arguments: str, ranks: int = 0) -> Any:
        return json.loads(self.output(*arguments, "--json", ranks=ranks))

    def assert_fails(self, result: Result, code: int, cause: str) -> None:
        self.assertEqual(result.returncode, code, result.stderr)
        self.assertEqual(result.stdout, "")
        self.assertEqual(result.stderr.count(cause), 1, result.stderr)


class Usage(CommandTest):
    def test_help_is_printed_once(self) -> None:
        self.assertEqual(self.output("--help", ranks=2).count("Usage:"), 1)
        for name in ("info", "check", "bench", "tune"):
            self.assertIn(f"seam {name}", self.output(name, "--help"))

    def test_misuse_names_its_cause(self) -> None:
        for arguments, cause in {
            "": "name a command",
            "frob": "unknown command 'frob'",
            "info --frob": "unknown option '--frob'",
            "info --order 3": "unknown option '--order'",
            "info --json=1": "takes no value",
            "check box": "unexpected argument 'box'",
            "check --options": "--options needs a value",
            "bench --order 1000": "from 1 to 127, not '1000'",
            "bench --order 2.5": "whole number",
            "bench --time nan": "not 'nan'",
        }.items():
            with self.subTest(arguments):
                self.assert_fails(run(*arguments.split()), 2, cause)

    def test_a_bad_seam_option_is_reported_once(self) -> None:
        self.assert_fails(run("info", "--options", "colour=red", ranks=2), 1, "colour")

    def test_lost_output_is_a_failure(self) -> None:
        with open("/dev/full", "wb") as full:
            result = subprocess.run([SEAM, "info"], stdout=full, check=False)
        self.assertEqual(result.returncode, 1)


class Info(CommandTest):
    def test_text_and_json_list_the_same_features(self) -> None:
        report = self.report("info", "--options", "isa=generic", ranks=2)
        text = self.output("info")
        self.assertEqual((report["ranks"], report["isa"]), (2, "generic"))
        self.assertIn(report["version"], text)
        usable = {t["name"] for t in report["transports"] if t["usable"]}
        self.assertLessEqual({"mpi", "shm"}, usable)
        for topic in ("isas", "transports", "devices", "options"):
            for feature in report[topic]:
                self.assertIn(feature["name"], text)
                self.assertEqual(feature["usable"], feature["reason"] is None)


class Check(CommandTest):
    NAMED = ("--options", "transport=mpi; ISA = generic")

    def test_every_feature_passes_or_is_skipped_with_a_reason(self) -> None:
        info, report = self.report("info"), self.report("check")
        transports, isas = (
            [f["name"] for f in info[topic] if f["usable"] and f["name"] != "auto"]
            for topic in ("transports", "isas")
        )
        on_host = [c for c in report["checks"] if not c["device"]]
        passed = [(c["transport"], c["isa"]) for c in on_host if c["ok"]]
        self.assertEqual(passed, [(t, i) for t in transports for i in isas])
        self.assertTrue(all(c["exchanges"] > 300 for c in report["checks"]))
        unusable = {f["name"] for f in info["transports"] + info["isas"] if not f["usable"]}
        self.assertLessEqual(unusable, {s["name"] for s in report["skipped"] if s["reason"]})

    def test_only_what_is_named_is_checked(self) -> None:
        report = self.report("check", *self.NAMED, ranks=2)
        checks = [(c["transport"], c["isa"], c["ok"]) for c in report["checks"]]
        self.assertEqual(checks, [("mpi", "generic", True)])

    def test_a_named_feature_that_is_unusable_fails(self) -> None:
        info = self.report("info")
        for option, topic in (("transport", "transports"), ("isa", "isas"), ("device", "devices")):
            # Naming one of these starts its runtime, which makes it usable.
            unnamed = [f for f in info[topic] if f["name"] not in ("openshmem", "caf")]
            for feature in [f for f in unnamed if not f["usable"]][:1]:
                result = run("check", "--options", f"{option}={feature['name']}")
                self.assertEqual(result.returncode, 1)
                self.assertIn(feature["name"], result.stdout + result.stderr)

    def test_one_wrong_bit_on_one_rank_fails(self) -> None:
        result = run("check", "--json", *self.NAMED, ranks=2, program=FAULTY_SEAM)
        self.assertEqual(result.returncode, 1)
        report = json.loads(result.stdout)
        self.assertFalse(report["ok"])
        self.assertIn("rank 1", report["checks"][0]["failure"])
        self.assertIn("all-gather", report["collectives"][0]["failure"])

    def test_collectives_are_checked_on_the_nodes_that_the_options_make(self) -> None:
        report = self.report("check", "--options", f"{self.NAMED[1]} ranks_per_node=2", ranks=4)
        checks = [(c["device"], c["calls"] > 50, c["ok"]) for c in report["collectives"]]
        self.assertEqual(checks, [(None, True, True)])


class Bench(CommandTest):
    def test_counts_follow_the_mesh(self) -> None:
        report = self.report("bench", "turned:3x2x2", "--order", "4", *BRIEFLY, ranks=3)
        counts = [report[key] for key in ("elements", "points", "ids", "max_multiplicity")]
        self.assertEqual(counts, [12, 12 * 5**3, 13 * 9 * 9, 8])
        self.assertEqual([e["seconds"] > 0 for e in report["exchanges"]], [True] * 5)

    def test_the_halo_is_that_of_compact_parts(self) -> None:
        arguments = ("bench", "shuffled:box:8x2x2", "--order", "2", *BRIEFLY)
        report = self.report(*arguments, ranks=4)
        counts = [report[key] for key in ("mean_halo", "max_halo", "mean_peers", "max_peers")]
        self.assertEqual(counts, [37.5, 50, 1.5, 2])
        self.assertIn("25.0 values to 1.0 peers", self.output(*arguments, ranks=2))

    def test_ranks_may_outnumber_elements(self) -> None:
        self.assertIn("verified", self.output("bench", "box:1", *BRIEFLY, ranks=3))

    def test_any_file_name_gives_valid_json(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, os.fsdecode(b'a "b"\\\t\xc3\xa9\xff.nmsh'))
            path.write_bytes(one_quadrilateral())
            report = self.report("bench", str(path), *BRIEFLY)
        self.assertEqual(report["mesh"], f'{folder}/a "b"\\\té\ufffd.nmsh')
        self.assertEqual((report["dimension"], report["points"]), (2, 64))

    def test_a_truncated_file_ends_all_ranks(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cut.nmsh")
            path.write_bytes(one_quadrilateral()[:50])
            self.assert_fails(run("bench", str(path), "--json", ranks=2), 1, "truncated")

    def test_a_mesh_too_large_for_memory_is_refused(self) -> None:
        self.assert_fails(run("bench", "box:100", "--order", "127"), 1, "GB of memory")

    def test_one_wrong_bit_on_one_rank_fails(self) -> None:
        result = run("bench", "box:2", ranks=2, program=FAULTY_SEAM)
        self.assert_fails(result, 1, "values on rank 1 are wrong")


class Tune(CommandTest):
    def test_the_table_has_times_and_reasons_and_its_options_pin_the_choice(self) -> None:
        table = self.report("tune", "box:2", "--options", "tune=+utofu tune_budget=9min", ranks=3)
        rows = {row["transport"]: row for row in table["candidates"]}
        self.assertFalse(rows["utofu"]["usable"])
        self.assertTrue(rows["utofu"]["reason"])
        best = min(row["seconds"] for row in rows.values() if row["usable"])
        self.assertLessEqual(rows[table["transport"]]["seconds"], 1.031 * best)
        pinned = self.report("bench", "box:2", *BRIEFLY, "--options", table["options"], ranks=3)
        self.assertEqual(pinned["transport"], table["transport"])

    def test_a_lone_rank_is_told_why_nothing_is_timed(self) -> None:
        text = self.output("tune", "box:2")
        self.assertIn("skipped: no rank has a peer", text)
        self.assertIn('SEAM_OPTIONS="transport=shm"', text)


if __name__ == "__main__":
    unittest.main()
