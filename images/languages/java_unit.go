package languages

import (
	"slices"
	"strings"

	"github.com/hutch/hutch/images/languages/internal/scan"
)

// Bounds on what is kept of a hostile source.
const maxJavaNesting, maxJavaTypes, maxJavaHeader = 32, 10_000, 256

// javaUnit is what one Java file declares.
type javaUnit struct {
	// prefix is the package's name and a dot, or empty.
	prefix string
	// public and first are types at the top level, and main is the binary name of the one to start.
	public, first, main string
	topLevel            []string
	// implicit is set when main stands outside any class, which the file then names.
	implicit bool
	mainRank int
}

// readJava follows declarations only: the words since the last ; { or } are the header of whatever the next { opens.
func readJava(code []byte) javaUnit {
	var (
		unit      javaUnit
		enclosing []string
		header    []string
	)
	for token := range scan.Tokens(code, scan.Java) {
		isMember := token.Depth == len(enclosing)
		switch {
		case token.Is("}") && token.Depth == len(enclosing)-1:
			enclosing, header = enclosing[:token.Depth], header[:0]
		case isMember && token.Is("{"):
			if name := declaredType(header); name != "" && len(enclosing) < maxJavaNesting {
				unit.addType(name, header, enclosing)
				enclosing = append(enclosing, name)
			} else {
				unit.considerMain(header, enclosing)
			}
			header = header[:0]
		case isMember && token.Is(";"):
			if at := slices.Index(header, "package"); at >= 0 {
				unit.prefix = strings.Join(header[at+1:], "") + "."
			}
			header = header[:0]
		case token.Kind != scan.Literal && token.Depth <= len(enclosing)+1 && len(header) < maxJavaHeader:
			if isMember || slices.Contains(header, "main") {
				header = append(header, string(token.Text))
			}
		}
	}
	return unit
}

func declaredType(header []string) string {
	for i := 0; i+1 < len(header); i++ {
		switch header[i] {
		case "=":
			return ""
		case "class", "interface", "enum":
			return header[i+1]
		case "record":
			if i+2 < len(header) && (header[i+2] == "(" || header[i+2] == "<") {
				return header[i+1]
			}
		}
	}
	return ""
}

func (u *javaUnit) addType(name string, header, enclosing []string) {
	if len(enclosing) > 0 || len(u.topLevel) == maxJavaTypes {
		return
	}
	u.topLevel = append(u.topLevel, name)
	u.first = u.topLevel[0]
	if u.public == "" && slices.Contains(header, "public") {
		u.public = name
	}
}

// considerMain keeps the best main method so far: the classic form before newer ones, then the public type's, then one
// that is not nested, then the first.
func (u *javaUnit) considerMain(header, enclosing []string) {
	at := slices.Index(header, "main")
	if at < 1 || at+2 >= len(header) || header[at-1] != "void" || header[at+1] != "(" {
		return
	}
	parameters := header[at+2:]
	parameters = parameters[:max(0, slices.Index(parameters, ")"))]
	takesArgs := slices.Contains(parameters, "String") && !slices.Contains(parameters, ",") &&
		(slices.Contains(parameters, "[") || slices.Contains(parameters, "."))
	if len(parameters) > 0 && !takesArgs {
		return
	}
	rank := 1
	for _, merit := range []bool{
		takesArgs && slices.Contains(header[:at], "static"),
		len(enclosing) == 0 || enclosing[0] == u.public,
		len(enclosing) <= 1,
	} {
		if rank *= 2; merit {
			rank++
		}
	}
	if rank > u.mainRank {
		u.main, u.mainRank, u.implicit = strings.Join(enclosing, "$"), rank, len(enclosing) == 0
	}
}
