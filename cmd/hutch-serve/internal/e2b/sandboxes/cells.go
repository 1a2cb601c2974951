package sandboxes

import "sync"

// Cells remembers the contexts of a sandbox that have run a cell since this server started.
type Cells struct {
	mutex    sync.Mutex
	contexts map[string]cellContext
}

type cellContext struct {
	language string
	count    int
}

// Cells are shared by all requests to the sandbox.
func (s *Sandbox) Cells() *Cells { return &s.tracked.cells }

// Count returns how many cells a context has begun, with this one.
func (c *Cells) Count(context, language string) int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.contexts == nil {
		c.contexts = map[string]cellContext{}
	}
	c.contexts[context] = cellContext{language, c.contexts[context].count + 1}
	return c.contexts[context].count
}

// Language is "" for a context that was not counted.
func (c *Cells) Language(context string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.contexts[context].language
}

// Forget has a context count from the start.
func (c *Cells) Forget(context string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.contexts, context)
}
