"""Reading probe files."""

from harness import load

SPEC = 'import { test } from "@playwright/test";\ntest("it", async () => {});\n'


def test_a_fallback_must_be_a_probe_of_its_own(folder):
    folder.write("scripts/a.spec.ts", SPEC)
    folder.write("scripts/b.spec.ts", "nothing")
    folder.settings('[case."probe/a"]\nfallback = "scripts/gone.spec.ts"')
    load(folder).expect_errors(
        "its fallback, scripts/gone.spec.ts, must be another file", "scripts/b.spec.ts:1: has no test"
    )
