package collect

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strings"
)

// inlineUnstored puts each file that has no reference into the Result. Such a file has no other way out, so it comes
// before the text of stored files where collect.max_inline is short.
func (c *collection) inlineUnstored(ctx context.Context) error {
	var spare []*item
	var spareBytes int64
	for _, it := range c.items {
		if it.Content != nil && it.WorkspaceRef != "" {
			spare, spareBytes = append(spare, it), spareBytes+it.Size
		}
	}
	full := fmt.Sprintf("collect.max_inline (%s) is used up", c.Collect.MaxInline)
	for _, it := range c.items {
		if !it.released || it.Content != nil || it.WorkspaceRef != "" {
			continue
		}
		need := inlineSize(it)
		if need > c.inlineRoom+spareBytes {
			it.Skipped = "it is not stored, and " + full
			continue
		}
		for ; need > c.inlineRoom; spare = spare[:len(spare)-1] {
			last := spare[len(spare)-1]
			last.Content, c.inlineRoom, spareBytes = nil, c.inlineRoom+last.Size, spareBytes-last.Size
		}
		c.inlineRoom -= need
		if err := c.withFile(it.path, it.after, func(file *os.File) error { return c.inline(ctx, it, file) }); err != nil {
			return err
		}
	}
	var byReference tally
	for _, it := range c.items {
		if it.WorkspaceRef != "" && it.Content == nil && it.text && it.Size <= maxInlineText {
			byReference.add(it.Path, full)
		}
	}
	c.warn(&byReference, "given by reference only")
	return nil
}

func dataURIPrefix(it *item) string { return "data:" + it.MIME + ";base64," }

func inlineSize(it *item) int64 {
	if it.text {
		return it.Size
	}
	return int64(len(dataURIPrefix(it))) + (it.Size+2)/3*4
}

func (c *collection) inline(ctx context.Context, it *item, file *os.File) error {
	var content strings.Builder
	content.Grow(int(inlineSize(it)))
	var to io.Writer = &content
	encoder := base64.NewEncoder(base64.StdEncoding, &content)
	if !it.text {
		content.WriteString(dataURIPrefix(it))
		to, it.Encoding = encoder, "data_uri"
	}
	err := c.readPieces(ctx, file, it.Size, maxInlineText, func(piece []byte) error {
		_, err := to.Write(piece)
		return err
	})
	_ = encoder.Close() // It writes to memory.
	it.Content = new(content.String())
	return err
}
