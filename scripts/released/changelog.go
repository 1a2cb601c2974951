package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A breakage is a released name that no longer works as it did. The name's first word is its kind.
type breakage struct{ name, how string }

// unexplained returns an error for each breakage that lacks an unreleased entry "Breaking: `NAME` ... Upgrade: ...".
func unexplained(breaks []breakage, changelog string) (err error) {
	_, unreleased, _ := strings.Cut(changelog, "\n## Unreleased\n")
	unreleased, _, _ = strings.Cut(unreleased, "\n## ")
	entries := strings.Split(unreleased, "\n- ")
	for _, b := range breaks {
		words := strings.Fields(b.name)
		last := words[len(words)-1]
		explains := func(entry string) bool {
			return regexp.MustCompile("(?s)^Breaking:.*[` ]" + regexp.QuoteMeta(last) + "`.*Upgrade:\\s+\\S").MatchString(entry)
		}
		if words[0] == protocolKind {
			err = errors.Join(err, fmt.Errorf("%s %s: the sessions that are running need it", b.name, b.how))
		} else if !slices.ContainsFunc(entries, explains) {
			err = errors.Join(err, fmt.Errorf("%s %s: restore it, or add \"- Breaking: `%s` ... Upgrade: ...\" under \"Unreleased\" in CHANGELOG.md", b.name, b.how, last))
		}
	}
	return err
}
