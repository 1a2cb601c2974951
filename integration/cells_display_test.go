package integration

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// plain runs a cell as a person does.
func (n notebook) plain(code string, flags ...string) output {
	n.t.Helper()
	return n.call(withFlags(flags, "run", "--session", n.id, "--lang", n.language, "-c", code)...)
}

func TestCellsPrintAndShowInOrder(t *testing.T) {
	t.Parallel()
	const python = "for i in range(200): print('A', end=''); display(i)\nprint('B')"
	for image, c := range map[string]struct{ language, code, round string }{
		"python":      {"python", python, "A\n%d\n"},
		"python-data": {"python", python, "A\n%d\n"},
		"javascript":  {"javascript", "for (let i = 0; i < 200; i++) { console.log('A'); display(i) }; console.log('B')", "A\n%d\n"},
		"r":           {"r", "for (i in 0:199) { cat('A\\n'); display(i) }; cat('B\\n')", "A\n[1] %d\n"},
	} {
		t.Run(image, func(t *testing.T) {
			n := newNotebook(t, c.language, image)
			var wanted strings.Builder
			for i := range 200 {
				fmt.Fprintf(&wanted, c.round, i)
			}
			wanted.WriteString("B\n")
			expectOutput(t, n.plain(c.code), 0, wanted.String())
			expectOutput(t, n.plain(c.code), 0, wanted.String())
			expectOutput(t, n.call("run", "--cell", "--image", image, "--lang", c.language, "--timeout", "3m", "-c", c.code), 0, wanted.String())
		})
	}
}

func TestCellsShowAValueWhileTheyRun(t *testing.T) {
	n := newNotebook(t, "python", "python")
	p := n.spawn("run", "--session", n.id, "--events", "--lang", "python", "-c", "import sys; sys.stderr.write('A'); display(1); input()")
	if got := p.line() + p.line(); got != `{"event":"stderr","data":"A"}`+"\n"+`{"event":"display","display":{"text":"1","is_main_result":false}}`+"\n" {
		t.Errorf("the events are %s", got)
	}
	check(t, p.stdin.Close())
	p.wait()

	// Neither a value that is left out, nor those of threads and forks, may leave a cell waiting for its turn to print.
	expectOutput(t, n.plain("display('x' * 3_000_000); print('on')", "--max-inline", "1m"), 0, "on\n", "left out")
	expectOutput(t, n.plain(`import multiprocessing.pool
def show(_): display(1)
for kind in multiprocessing.pool.ThreadPool, multiprocessing.Pool:
    with kind(3) as pool: pool.map(show, range(20))`), 0, strings.Repeat("1\n", 40))
}

func TestCellsShowWhatAnAnalystExpects(t *testing.T) {
	n := newNotebook(t, "python", "python-data")
	expectOutput(t, n.plain("from IPython.display import HTML, Markdown\ndisplay(Markdown('# A'), HTML('<b>'))"), 0, "# A\n<b>\n")
	table := n.plain("import pandas; pandas.DataFrame({f'measure_{i}': [0.5] for i in range(12)})").stdout
	if header, _, _ := strings.Cut(table, "\n"); len(strings.Fields(header)) != 12 || strings.Contains(table, "...") {
		t.Errorf("a dozen columns show as\n%s", table)
	}
	if styled := n.plain("_.style").stdout; !strings.Contains(styled, "measure_11") {
		t.Errorf("a styled table shows as %s", styled)
	}

	n.cell("import numpy, weakref; seen = []\ndef tracked(): array = numpy.ones(10**6); seen.append(weakref.ref(array)); return array", want{})
	for range 5 {
		n.cell("tracked()", want{})
	}
	n.cell("[each() is not None for each in seen], len(_)", want{"text": "([False, False, False, False, True], 1000000)"})
	n.cell("_ = 'mine'; 1", want{})
	n.cell("_", want{"text": "'mine'"})
}

func TestCellsInJavaLetGoOfWhatTheyOnlyShowed(t *testing.T) {
	n := newNotebook(t, "java", "java")
	n.cell("class Big { byte[] data = new byte[40 << 20]; }; Big own = new Big();", want{})
	for range 14 {
		n.cell("new Big()", want{"text has": "Big"})
	}
	n.cell("own.data.length", want{"text": "41943040"})
}

func TestCellsInJavaRunBesideASecret(t *testing.T) {
	t.Parallel()
	h := newHome(t, "java")
	h.Env = append(h.Env, "KEY=kept-outside")
	n := notebook{h, h.session("--image", "java", "--timeout", "3m", "--secret", "KEY@127.0.0.1:9"), "java"}
	n.cell(`System.getenv("KEY").equals("kept-outside")`, want{"text": "false"})
}

func TestCellsKeepTheirFigures(t *testing.T) {
	n := newNotebook(t, "python", "python-data", "--workspace", "charts")
	const plot = "import matplotlib.pyplot as plt; plt.plot([1, 2]);"
	shown := n.cell(plot, want{"results.0.figure.mime": "image/png", "changes": fields{}}).Results[0]
	png, err := base64.StdEncoding.DecodeString(shown.PNG)
	check(t, err)

	_, advice, _ := strings.Cut(n.plain(plot).stderr, "run: ")
	shell := exec.Command("sh", "-c", "PATH=$0:$PATH; "+advice, filepath.Dir(n.Binary))
	shell.Dir, shell.Env = n.Work, n.Env
	succeed(t, shell)
	wantContent(t, n.Work+"/"+shown.Figure.Name, string(png))
	if out := n.plain(plot, "--no-store"); !strings.Contains(out.stderr, "--out DIR") {
		t.Errorf("a figure that is not stored gave %+v", out)
	}

	out := n.plain(plot+"plt.show(); import plotly.graph_objects as go; go.Figure()", "--out", "out", "--no-store")
	wantContent(t, n.Work+"/out/"+shown.Figure.Name, string(png))
	if chart := regexp.MustCompile(`out/figure-2-\w+\.html`).FindString(out.stderr); chart == "" || !strings.Contains(mustRead(t, n.Work+"/"+chart), "Plotly") {
		t.Errorf("a plotly chart gave %+v", out)
	}
}

func TestClamdHoldsBackAFigure(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	socket, _, _ := startClamd(h, smallLimits)
	code := fmt.Sprintf("class Picture(str):\n    def _repr_svg_(self): return self\ndisplay(Picture(%q), Picture('<svg/>'))", harmlessVirus)
	r := h.run(fields{"language": "python", "code": code, "cell": true}, "--clamd", socket, "--out", "out")
	r.expect(t, want{"results.0.figure.skipped has": "infected", "results.0.figure.workspace_ref": nil, "results.1.figure.workspace_ref has": idOf("<svg/>")})
	if written := glob(h.Work + "/out/*"); len(written) != 1 || contentOf(written[0]) != "<svg/>" {
		t.Errorf("these came out: %q", written)
	}
}
