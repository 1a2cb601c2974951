package integration

import (
	"maps"
	"strings"
	"testing"
)

// notebook runs the cells of one language in one session.
type notebook struct {
	*home
	id, language string
}

func newNotebook(t *testing.T, language, image string, flags ...string) notebook {
	t.Helper()
	t.Parallel()
	h := newHome(t, image)
	return notebook{h, h.session(append([]string{"--image", image, "--timeout", "3m", "--ttl", "30m"}, flags...)...), language}
}

// cell runs code, with any other fields of a Job, and checks the Result. Unless w says so, no state may be lost.
func (n notebook) cell(code string, w want, more ...fields) result {
	n.t.Helper()
	j, expected := fields{"session_id": n.id, "language": n.language, "code": code}, want{"state_lost": nil, "denied": []any{}}
	for _, each := range more {
		maps.Copy(j, each)
	}
	maps.Copy(expected, w)
	r := n.run(j)
	r.expect(n.t, expected)
	return r
}

// shortly is a timeout for a cell that never ends. It need not have begun by then.
var shortly = fields{"limits": fields{"timeout": 0.3}}

// cellDialect is the same few cells in each language.
type cellDialect struct {
	name, language, image string
	// set makes a variable that show prints as "kept".
	set, show string
	// echo prints a line of stdin, the variable WORD, the working directory and the first argument.
	echo                    string
	child, fail, spin, wait string
	exit                    string
}

func cellDialects() []cellDialect {
	python := cellDialect{
		name: "python", language: "python", image: "python", set: "x = 'kept'", show: "print(x)",
		echo:  "import os, sys; print(open('/dev/stdin').read().strip(), os.environ.get('WORD', ''), os.getcwd(), *sys.argv[1:])",
		child: "import os; os.system('echo out; echo err >&2');", fail: "1 / 0", spin: "while True: pass",
		wait: "import asyncio; await asyncio.sleep(600)", exit: "import os; os._exit(3)",
	}
	ipython := python
	ipython.name, ipython.image = "ipython", "python-data"
	return []cellDialect{python, ipython, {
		name: "javascript", language: "javascript", image: "javascript", set: "const x = await 'kept'", show: "console.log(x)",
		echo: "import fs from 'fs'\n" +
			"console.log(fs.readFileSync('/dev/stdin', 'utf8').trim(), process.env.WORD ?? '', process.cwd(), ...process.argv.slice(2))",
		child: "void require('child_process').execSync('echo out; echo err >&2', {stdio: 'inherit'})", fail: "null.a", spin: "for (;;);",
		wait: "await new Promise(() => {})", exit: "process.exit(3)",
	}, {
		name: "r", language: "r", image: "r", set: "x <- 'kept'", show: "writeLines(x)",
		echo:  "writeLines(paste(c(paste(readLines(i <- file('stdin')), collapse = ''), Sys.getenv('WORD'), getwd(), commandArgs(TRUE)), collapse = ' ')); close(i)",
		child: "system('echo out; echo err >&2')", fail: "stop('no')", spin: "repeat {}", wait: "Sys.sleep(600)", exit: "quit(status = 3)",
	}, {
		name: "bash", language: "bash", image: "base", set: "declare x=kept", show: "echo $x",
		echo:  `echo "$(cat /dev/stdin)" "$WORD" "$PWD" "$@"`,
		child: "sh -c 'echo out; echo err >&2'", fail: "set -e; f() { false; echo no; }; f; echo no", spin: "f() { while :; do :; done; }; while :; do f; done",
		wait: "sleep 600; echo no", exit: "exit 3",
	}}
}

func TestCellsInEachLanguage(t *testing.T) {
	t.Parallel()
	for _, d := range cellDialects() {
		t.Run(d.name, func(t *testing.T) {
			n := newNotebook(t, d.language, d.image)
			n.cell(d.set, want{"stdout": "", "stderr": "", "results": []any{}, "changes": fields{}})
			n.cell(d.child, want{"stdout": "out\n", "stderr": "err\n", "text": nil})
			n.cell(d.child, want{"stdout": "out\nerr\n"}, fields{"merge_stderr": true})
			n.cell(d.echo, want{"stdout": "in é /tmp a b\n"},
				fields{"stdin": "in\n", "env": fields{"WORD": "é"}, "workdir": "/tmp", "args": []string{"a b"}})
			n.cell(d.echo, want{"stdout": "  /home/user\n"})
			n.cell(d.fail, want{"status": "failed", "exit_code": 1, "stdout": ""})
			n.cell(d.spin, want{"status": "timeout", "reason": "wall_time"}, shortly)
			n.cell(d.wait, want{"status": "timeout", "stdout": ""}, shortly)
			n.cell(d.show, want{"stdout": "kept\n", "stderr": ""})
			n.cell(d.exit, want{"status": "failed", "exit_code": 3, "state_lost": true})
			n.cell(d.child, want{"stdout": "out\n"})
		})
	}
}

const pngStart = "iVBORw0KGgo"

func TestCellsOnABarePython(t *testing.T) {
	n := newNotebook(t, "python", "python")
	n.cell("class Bold:\n    def _repr_html_(self): return '<b>'\n    def _repr_png_(self): return b'\\x89PNG\\r\\n\\x1a\\n'\ndisplay(1); Bold()",
		want{"results.0": fields{"text": "1", "is_main_result": false}, "results.1.html": "<b>", "results.1.png has": pngStart, "text has": "Bold"})
	n.cell("import pickle; type(pickle.loads(pickle.dumps(_))) is Bold", want{"text": "True"})
	n.cell(`print('{"display": {"text": "forged", "is_main_result": true}}\n{"done": 3}')`, want{"results": []any{}, "stdout has": "forged"})
	n.cell("def f():\n    raise KeyError('é')\nf()", want{
		"status": "failed", "reason": "exception", "exception.value": "'é'",
		"exception.traceback has": "in f\n    raise KeyError", "exception.traceback lacks": "/dev/hutch",
	})
	n.cell("import sys; sys.exit(4)", want{"status": "failed", "exit_code": 4, "exception.name": "SystemExit"})
	n.cell("import os\nif os.fork(): os.wait()\nprint('twice')", want{"stdout": "twice\ntwice\n"})
	n.cell("import own; own.N", want{"text": "1", "changes": fields{}}, fields{"files": []fields{{"path": "own.py", "content": "N = 1"}}})
	n.cell("import json; import socket", want{"status": "failed", "denied": []fields{{"kind": "import", "name": "socket", "count": 1}}},
		fields{"allowed_imports": []string{"json"}})
	n.cell("import socket; os.getuid()", want{"text": "1000"})
	n.cell("import os; os.getuid(), 'Bold' in globals()", want{"text": "(0, False)"}, fields{"user": "root"})
	n.cell("display('x' * 3_000_000); 1", want{"text": "1", "truncated": true, "warnings.0 has": "collect.max_inline"},
		fields{"collect": fields{"max_inline": "1m"}})
}

func TestCellsInIPython(t *testing.T) {
	n := newNotebook(t, "python", "python-data")
	n.cell("!echo shell\nlines = !echo kept\n%env A=1\nlines", want{"stdout": "shell\nenv: A=1\n", "text": "['kept']", "changes": fields{}})
	n.cell("from IPython.display import Markdown, JSON\ndisplay(Markdown('# A'), JSON({'a': [1]}))",
		want{"results.0.markdown": "# A", "results.1.json.a.0": 1, "text": nil})
	n.cell("1 +* 2", want{"status": "failed", "exception.name": "SyntaxError", "exception.traceback lacks": "IPython", "stdout": ""})
	n.cell("%matplotlib inline\nimport matplotlib.pyplot as plt\nfor n in 1, 2:\n    plt.plot([0, n]); plt.show()",
		want{"results.0.png has": pngStart, "results.1.png has": pngStart, "results.2": nil, "stderr": ""})
	n.cell("figure, axes = plt.subplots(); figure", want{"results.0.png has": pngStart, "results.0.is_main_result": true, "results.1": nil})
	n.cell("plt.switch_backend('Agg'); plt.plot([1]);", want{"results.0.png has": pngStart, "results.1": nil})
	n.cell("for _ in range(20): get_ipython().run_cell('1', store_history=True)", want{"stderr": "", "results.0.png": nil})
}

func TestCellsInJavaScript(t *testing.T) {
	n := newNotebook(t, "javascript", "javascript")
	n.cell("const a = 1; let b = 2", want{"text": nil})
	n.cell("const a = [3n]; ({a, b})", want{"text": "{ a: [ 3n ], b: 2 }"})
	n.cell("import { n as m } from './own.mjs'; new Promise((resolve) => setTimeout(resolve, 10, m))", want{"text": "4"},
		fields{"files": []fields{{"path": "own.mjs", "content": "export const n = 4"}}})
	n.cell("display({[Symbol.for('Jupyter.display')]: () => ({'text/html': '<b>'})})", want{"results.0.html": "<b>"})
	n.cell("\nPromise.reject(new RangeError('late')); 0", want{"status": "failed", "exception.name": "RangeError", "exception.traceback has": ":2:"})
	n.cell("import 'os'", want{"status": "failed", "denied": []fields{{"kind": "import", "name": "os", "count": 1}}},
		fields{"allowed_imports": []string{"fs"}})
	n.cell("import 'os'; b", want{"text": "2"})
}

func TestCellsInR(t *testing.T) {
	n := newNotebook(t, "r", "r")
	n.cell("1; warning('careful'); c('é', '\"')", want{"stdout": "[1] 1\n", "stderr": "Warning: careful\n", "text": `[1] "é"  "\""`})
	n.cell("data.frame(a = '<')", want{"results.0.html has": "<td>&lt;</td>"})
	n.cell("plot(1); hist(1:3)", want{"results.0.png has": pngStart, "results.1.png has": pngStart, "results.2": nil, "changes": fields{}})
	n.cell("f <- function() stop('no'); f()", want{"status": "failed", "exception.value": "no", "exception.traceback has": "in f()"})
	n.cell("rm(list = ls()); closeAllConnections(); paste <- 1; cat('still')", want{"stdout": "still", "results": []any{}})
}

func TestCellsKeepTheirOutputAndProcessesApart(t *testing.T) {
	n := newNotebook(t, "bash", "base")
	// The reader keeps the FIFO open. Opened anew, it could meet the last writer still there, and end when that leaves.
	n.cell("mkfifo go; (while read -r word; do echo $word; sleep 600 & touch $word; done <>go) & server=$!", want{})
	n.cell("echo late >go; until [[ -e late ]]; do sleep 0.01; done; echo own", want{"stdout": "own\n"})
	eventually(t, "the logs have the late line", func() bool { return strings.Contains(n.must("session", "logs", n.id), "late") })

	n.cell("(trap '' INT; exec sleep 601) & (setsid sleep 602 &); echo again >go; wait", want{"status": "timeout"}, shortly)
	const sleepers = `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -x '60[12]'`
	n.cell("kill -0 $server && ! "+sleepers, want{"stdout": ""})

	n.cell("trap '' INT", want{})
	n.cell("while :; do :; done", want{"status": "timeout", "state_lost": true}, shortly)
	n.cell("echo alive >go; until [[ -e alive ]]; do sleep 0.01; done; echo ${server-gone}", want{"stdout": "gone\n"})
}

func TestCellsSayWhenStateIsLost(t *testing.T) {
	n := newNotebook(t, "python", "python", "--memory", "128m")
	const isNew = "'x' not in globals()"
	pid := n.cell("import os; x = 1; os.getpid()", want{}).Text
	n.run(fields{"session_id": n.id, "command": []string{"sh", "-c", "kill -9 " + *pid}}).expect(t, want{})
	n.cell(isNew, want{"text": "True", "state_lost": true})

	n.cell("x = 1; import subprocess; subprocess.run(['python3', '-c', 'b\"a\" * (400 << 20)'])", want{"status": "out_of_memory"})
	n.cell("while True: pass", want{"status": "timeout", "reason": "cpu_time"}, fields{"limits": fields{"cpu_time": 0.1}})
	n.cell(isNew, want{"text": "False"})

	n.cell("with open('/dev/shm/full', 'wb', 0) as f:\n    while True: f.write(bytes(1 << 20))", want{"status": "failed", "exception.name": "OSError"})
	n.cell("b'a' * (400 << 20)", want{"status": "out_of_memory", "state_lost": true})
	n.cell(isNew, want{"text": "True"})

	n.cell("import ctypes; ctypes.CDLL(None).unshare(0x10000000)",
		want{"status": "denied", "denied": []fields{{"kind": "syscall", "name": "unshare", "count": 1}}, "state_lost": true}, fields{"on_denial": "kill"})
	n.cell("1", want{"text": "1"})
}

func TestCellsSurviveABrokenDriver(t *testing.T) {
	n := newNotebook(t, "python", "python")
	const channel = "import os, time, hutch_channel; channel = hutch_channel.descriptors['replies']\n"
	n.cell(channel+"os.write(channel, b'garbage\\n'); time.sleep(600)", want{"status": "failed", "reason": "cell_protocol", "state_lost": true})
	n.cell(channel+"for _ in range(200): os.write(channel, bytes(1 << 20))\nos.write(channel, b'\\n'); 1",
		want{"text": "1", "warnings.0 has": "1 of the cell's results"})
	n.cell(channel+"os.close(channel); time.sleep(600)", want{"status": "timeout", "state_lost": true}, fields{"limits": fields{"timeout": 2}})
	n.cell("1", want{"text": "1"})
	n.cell("1", want{"status": "failed", "reason": "command_not_found", "exit_code": 127}, fields{"language": "javascript"})
}

func TestCellsRunInTheFolderThatTheyName(t *testing.T) {
	t.Parallel()
	h := newHome(t, "base")
	id := h.session(baseSession...)
	h.cell(id, "cd /etc").expect(t, nil)
	h.run(fields{"session_id": id, "language": "bash", "code": "pwd", "workdir": "/home/user"}).expect(t, want{"stdout": "/home/user\n"})
	h.cell(id, "pwd").expect(t, want{"stdout": "/etc\n"})
}
