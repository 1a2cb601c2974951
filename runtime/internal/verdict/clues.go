package verdict

import "bytes"

// Clues are what a program's runtime has said on stderr of why it failed. No counter shows these causes.
type Clues struct {
	javaHeap, javaHeapCause, nodeHeap, goHeap, noSpace, stack bool
	// tail is the end of the last piece, since a phrase may lie across two.
	tail []byte
}

// Read takes the next piece of stderr.
func (c *Clues) Read(piece []byte) {
	const longest = 64
	c.search(append(c.tail, piece[:min(len(piece), longest)]...))
	c.search(piece)
	c.tail = append(c.tail, piece[max(len(piece)-longest, 0):]...)
	c.tail = c.tail[max(len(c.tail)-longest, 0):]
}

func (c *Clues) search(text []byte) {
	has := func(phrase string) bool { return bytes.Contains(text, []byte(phrase)) }
	if has("OutOfMemoryError") {
		// The quote ends the name of a thread that died of it.
		c.javaHeap = c.javaHeap || has(`" java.lang.OutOfMemoryError: Java heap`) || has(`" java.lang.OutOfMemoryError: GC overhead`) ||
			has("OutOfMemoryError thrown from the UncaughtExceptionHandler")
		c.javaHeapCause = c.javaHeapCause || has("Caused by: java.lang.OutOfMemoryError: Java heap")
	}
	c.nodeHeap = c.nodeHeap || has("JavaScript heap out of memory")
	c.goHeap = c.goHeap || has("fatal error: runtime: out of memory")
	c.stack = c.stack || has("java.lang.StackOverflowError") || has("Maximum call stack size exceeded") || has("has overflowed its stack") ||
		has("Error: C stack usage") || has("Sanitizer: stack-overflow")
	c.noSpace = c.noSpace || has("o space left on device")
}

// filledHeap reports whether a program in this language, which is "" for a command, died of its runtime's full heap.
func (c *Clues) filledHeap(language string, exitCode int) bool {
	const aborted, trapped, goPanic = 134, 133, 2
	may := func(runtime string) bool { return language == runtime || language == "" || language == "bash" }
	// The JVM exits with 0 when the thread that dies is not the main one.
	return may("java") && (c.javaHeap || c.javaHeapCause) && exitCode == 1 || language == "java" && c.javaHeap && exitCode == 0 ||
		(may("javascript") || may("typescript")) && c.nodeHeap && (exitCode == aborted || exitCode == trapped) ||
		may("go") && c.goHeap && exitCode == goPanic
}
