package languages

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hutch/hutch/internal/suggest"
)

// leastCompileMemory is what a compile phase gets, however low the job's own limit.
const leastCompileMemory = 512 << 20

const mostJavaStack = 1 << 30

// placeholders returns names and values in turn.
func (d *draft) placeholders() []string {
	return []string{
		"{source}", d.source(),
		"{sources}", d.source(),
		"{main}", d.main,
		"{workdir}", d.Workdir,
		"{build}", d.BuildDir,
		"{program}", d.program(),
		"{threads}", strconv.Itoa(threads(d.CPUs)),
		"{heap_mb}", heapMiB(d.Memory),
		"{old_mb}", strconv.FormatInt(max(d.Memory>>20-64-d.Memory>>20/32, 16), 10),
		"{young_mb}", strconv.FormatInt(min(max(d.Memory>>20/12, 2), 256), 10),
		"{stack_kb}", strconv.FormatInt(min(d.Stack, mostJavaStack)>>10, 10),
		// An engine must notice the end of the stack while its own code still has room.
		"{script_stack_kb}", strconv.FormatInt((d.Stack-d.Stack/8)>>10, 10),
		"{compile_heap_mb}", heapMiB(max(d.Memory, leastCompileMemory)),
	}
}

// heapMiB leaves a virtual machine room for its own code, threads and tables, so that it collects garbage before the
// kernel must kill it.
func heapMiB(memory int64) string {
	const leastHeap, fixedReserve = 16, 32
	total := memory >> 20
	return strconv.FormatInt(max(total-fixedReserve-total/32, leastHeap), 10)
}

// expand fills in a command. A value is never searched for placeholders, nor split at its spaces.
func (d *draft) expand(command []string, values *strings.Replacer) []string {
	var argv []string
	for _, word := range command {
		switch word {
		case "{sources}":
			argv = append(argv, d.sources()...)
		case "{source}":
			argv = append(argv, d.source())
		default:
			argv = append(argv, values.Replace(word))
		}
	}
	return argv
}

// checkPlaceholders refuses a misspelt placeholder. Other braces, such as a shell's ${name}, are plain text.
func checkPlaceholders(word string) error {
	var known []string
	for pair := range slices.Chunk(new(draft).placeholders(), 2) {
		known = append(known, pair[0])
	}
	if strings.Contains(word, "{sources}") && word != "{sources}" {
		return fmt.Errorf("{sources} stands for several words: make it a word of its own, not part of %.80q", word)
	}
	for {
		before, after, _ := strings.Cut(word, "{")
		end := strings.IndexFunc(after, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
		if end < 0 {
			return nil
		}
		name := "{" + after[:end] + "}"
		if end > 0 && after[end] == '}' && !strings.HasSuffix(before, "$") && !slices.Contains(known, name) {
			return fmt.Errorf("%.40s is no placeholder: the nearest is %s", name, suggest.Nearest(name, known))
		}
		word = after
	}
}
