package integration

import (
	"maps"
	"testing"
)

// Each program must end alike in a forked interpreter and in a started one.
var forkPrograms = map[string]string{
	"globals":             "print(sorted(globals()), __name__, __file__, __spec__, __package__, type(__loader__).__name__, __builtins__)",
	"sys":                 "import sys; print(sys.argv, sys.path, sys.flags, sys.executable, sys.orig_argv, sys.getrecursionlimit())",
	"streams":             "import sys; print([(s.encoding, s.errors, s.line_buffering, s.write_through, s.isatty()) for s in (sys.stdin, sys.stdout, sys.stderr)], input())",
	"environment":         "import os; print(sorted(os.environ.items()), os.getcwd(), os.umask(0), flush=True); os.system('echo $WORD')",
	"signals":             "import signal; print([str(signal.getsignal(s)) for s in range(1, 32)], signal.pthread_sigmask(0, []))",
	"traceback":           "def f():\n    try: {}['k']\n    except KeyError as e: raise ValueError('v') from e\nf()",
	"syntax error":        "x = (1,\n",
	"warning":             "import warnings; warnings.warn('old', DeprecationWarning); x = 1 is 1",
	"hook":                "import sys\nsys.excepthook = lambda *e: print('hook', e[1], sys.exc_info())\n1 / 0",
	"failing hook":        "import sys\nsys.excepthook = lambda *e: {}[1]\n1 / 0",
	"exit with a tuple":   "raise SystemExit((1, 2))",
	"exit past a byte":    "exit(256 + 7)",
	"interrupt":           "import atexit; atexit.register(print, 'bye'); raise KeyboardInterrupt",
	"failing at exit":     "import atexit; atexit.register(print, 'still'); atexit.register(exit, 4)",
	"destructor":          "class A:\n    def __del__(self): print('gone', word)\nword = 'here'; a = A()",
	"held destructor":     "import typing\nclass A:\n    def __del__(self): print('gone')\na = A(); typing.List[A]",
	"replaced stdout":     "import sys; sys.stdout = open('out', 'w'); print('kept')",
	"file held elsewhere": "import json; json.held = open('out', 'w'); json.held.write('kept')",
	"unclosed gzip":       "import gzip; z = gzip.GzipFile('out', 'wb', mtime=0); z.write(b'kept')",
	"temporary file":      "import tempfile; t = tempfile.NamedTemporaryFile(dir='.'); d = tempfile.TemporaryDirectory(dir='.')",
	"C's streams":         "import ctypes; c = ctypes.CDLL(None); c.fopen.restype = ctypes.c_void_p; c.fputs(b'kept', ctypes.c_void_p(c.fopen(b'out', b'w')))",
	"daemon thread":       "import threading, time\ndef spin():\n    while True: time.sleep(0)\nthreading.Thread(target=spin, daemon=True).start(); exit(3)",
	"executor":            "import concurrent.futures as c, time; c.ThreadPoolExecutor().submit(lambda: (time.sleep(0.05), print('late')))",
	"fork":                "import os\nif os.fork(): print(os.wait()[1])\nelse: exit(5)",
	"spawn":               "import multiprocessing as m\ndef f(x): return x + 1\nif __name__ == '__main__':\n    with m.get_context('spawn').Pool(1) as p: print(p.map(f, [1]))",
	"pickle and inspect":  "import inspect, pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))), inspect.getsource(A))",
	"own module":          "open('mine.py', 'w').write('X = 1'); import mine; print(mine.X)",
	"coding line":         "# coding: latin-1\nprint(ascii('é'))",
	"annotations":         "def f(x: int): pass\ny: int = 1\nprint(f.__annotations__, __annotations__)",
}

func TestForkedPythonEndsAsAStartedOne(t *testing.T) {
	t.Parallel()
	run := newHome(t, "python").batchRunner()
	for name, code := range forkPrograms {
		j := fields{"language": "python", "code": code, "args": []string{"a", "", "é"}, "stdin": "line\n", "env": fields{"WORD": "a=b"}}
		started, forked := run(j, "--no-fork"), run(j)
		if started.Isolation.Forked || !forked.Isolation.Forked {
			t.Fatalf("%s: forked is %v with --no-fork and %v without", name, started.Isolation.Forked, forked.Isolation.Forked)
		}
		for _, field := range []string{"status", "exit_code", "stdout", "stderr", "files", "denied"} {
			if want, got := shown(started.at(field)), shown(forked.at(field)); want != got {
				t.Errorf("%s: %s\nstarted: %s\nforked:  %s", name, field, want, got)
			}
		}
	}
}

func TestPythonIsStartedWhenAForkWouldDiffer(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python")
	run := h.batchRunner()
	h.write("mounted/json.py", "MINE = 1")
	for name, more := range map[string]fields{
		"variable":      {"env": fields{"TZ": "Asia/Tokyo"}, "code": "import time; assert time.tzname[0] == 'JST'"},
		"package":       {"files": []fields{{"path": "json/__init__.py", "content": "MINE = 1"}}, "code": "import json; json.MINE"},
		"source's name": {"filename": "heapq.py", "code": "import heapq; assert heapq.__file__ == __file__"},
		"setup":         {"setup": []string{"echo MINE = 1 > re.py"}, "code": "import re; re.MINE"},
		"system file":   {"files": []fields{{"path": "/usr/lib/python3/dist-packages/a.pth", "content": "import sys; sys.MINE = 1"}}, "code": "import sys; sys.MINE"},
		"mount":         {"mounts": []fields{{"source": h.Work + "/mounted", "path": "/work"}}, "workdir": "/work", "code": "import json; json.MINE"},
	} {
		j := fields{"id": name, "language": "python"}
		maps.Copy(j, more)
		run(j, "--allow-path", h.Work).expect(t, want{"isolation.warm": true, "isolation.forked": nil})
	}
	run(fields{"language": "python", "code": "1", "env": fields{"LANGCHAIN_PROJECT": "x"}}, "--allow-path", h.Work).expect(t, want{"isolation.forked": true})
}

func TestPreloadedModulesHaveFreshRandomState(t *testing.T) {
	t.Parallel()
	h := newHome(t, "python-data")
	b := h.startBatch("--parallel", "1", "--preload", "pandas,numpy.random")
	for _, draw := range []string{"random.random()", "numpy.random.random()"} {
		j := fields{"language": "python", "image": "python-data", "code": "import sys; assert 'pandas' in sys.modules\nimport numpy, random; print(" + draw + ")"}
		first := b.run(j)
		first.expect(t, want{"isolation.forked": true})
		b.run(j).expect(t, want{"isolation.forked": true, "stdout lacks": first.Stdout})
	}
	h.startBatch("--preload", "no_such_module").run(fields{"language": "python", "image": "python-data", "code": "1"}).
		expect(t, want{"status": "invalid_job", "reason": "preload", "message has": "No module named 'no_such_module'"})
}
