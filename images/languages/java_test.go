package languages

import (
	"slices"
	"strings"
	"testing"
)

func TestJavasFileAndMainClass(t *testing.T) {
	const main = "public static void main(String[] args) { if (true) { } }"
	for code, want := range map[string]string{
		"class A { MAIN }": "A.java A",
		"package a . b; import x.*; class H {} public final class G { MAIN }":                          "G.java a.b.G",
		"public class Solution {} class Runner { MAIN }":                                               "Solution.java Runner",
		"class First { MAIN } public class Second { MAIN }":                                            "Second.java Second",
		"public class O { static class I { MAIN } }":                                                   "O.java O$I",
		"class O { static class I { MAIN } MAIN }":                                                     "O.java O",
		"/* public class X { MAIN } */ // class Y {\nclass Z { char c = '{'; MAIN }":                   "Z.java Z",
		"class S { String s = \"\\\" MAIN\", t = \"\"\"\n\" } MAIN\n\"\"\"; } class T { MAIN }":        "T.java T",
		`@Tag({"a"}) @Of(type = X.class) public class A { @Tag(v = {1}) MAIN }`:                        "A.java A",
		"public record P<T>(int x) { MAIN }":                                                           "P.java P",
		"enum E { A { void f() {} }, B; MAIN }":                                                        "E.java E",
		"interface I { static void main(final String... a) throws Exception {} }":                      "I.java I",
		"class N { static void main(int n) {} } class M { static public void main(String a[]) {} }":    "M.java M",
		"class A { Object o = new Object() { MAIN }; void f() { class L { MAIN } } } class B { MAIN }": "B.java B",
		"class Größe { MAIN }":                                                                         "Größe.java Größe",
		"class New { void main() {} }":                                                                 "New.java New",
		"class Helper {} void main() {}":                                                               "Main.java Main",
		"package p; public class NoMain {}":                                                            "NoMain.java p.NoMain",
		"public class Cut { public static void ":                                                       "Cut.java Cut",
	} {
		p := plan(t, "java", request(strings.ReplaceAll(code, "MAIN", main), nil))
		if got := strings.TrimPrefix(p.Source, "/w/") + " " + p.Run[len(p.Run)-1]; got != want {
			t.Errorf("%s: got %s, want %s", code, got, want)
		}
	}
}

func TestJavacsArchiveIsNamedOnlyWhereItExists(t *testing.T) {
	for _, exists := range []bool{true, false} {
		r := request("class A {}", nil)
		r.Exists = func(path string) bool { return exists && path == javacArchive }
		if got := plan(t, "java", r).Compile; slices.Contains(got, "-J-XX:SharedArchiveFile="+javacArchive) != exists {
			t.Errorf("exists = %v: %q", exists, got)
		}
	}
}
