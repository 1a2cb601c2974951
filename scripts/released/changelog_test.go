package main

import "testing"

func TestOnlyAnUnreleasedUpgradeStepExplainsABreak(t *testing.T) {
	const changelog = "# Changes\n\n## Unreleased\n\n- Breaking: `hutch run --old` is gone.\n  Upgrade: use `--new`.\n- Breaking: `--bare` is gone.\n- Breaking: `op` Upgrade: none.\n" +
		"\n## Before\n\n- Breaking: `--past` is gone. Upgrade: drop it.\n"
	for name, explained := range map[string]bool{
		"flag hutch run --old": true, "flag hutch run --ol": false, "flag hutch run --new": false, "flag hutch run --bare": false, "flag hutch run --past": false, "protocol Request op": false,
	} {
		if err := unexplained([]breakage{{name: name}}, changelog); (err == nil) != explained {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
