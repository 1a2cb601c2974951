package job

import "encoding/json"

// Display is one value that a cell showed, in each form that it has. PNG, JPEG and PDF are in base64.
type Display struct {
	Text         string          `json:"text,omitempty"`
	HTML         string          `json:"html,omitempty"`
	Markdown     string          `json:"markdown,omitempty"`
	SVG          string          `json:"svg,omitempty"`
	PNG          string          `json:"png,omitempty"`
	JPEG         string          `json:"jpeg,omitempty"`
	PDF          string          `json:"pdf,omitempty"`
	LaTeX        string          `json:"latex,omitempty"`
	JSON         json.RawMessage `json:"json,omitempty"`
	IsMainResult bool            `json:"is_main_result"`
	// Figure says where a picture or an interactive chart was kept. Only a Result's displays have it.
	Figure *Figure `json:"figure,omitempty"`
}

// Figure is a Display as a file.
type Figure struct {
	// Name is its name in the Out folder.
	Name string `json:"name"`
	MIME string `json:"mime"`
	Size int64  `json:"size"`
	// Workspace is the one that WorkspaceRef leads to.
	Workspace    string `json:"workspace,omitempty"`
	WorkspaceRef string `json:"workspace_ref,omitempty"`
	// Skipped says why it was held back, or could not be stored.
	Skipped string `json:"skipped,omitempty"`
}

// Exception is what a cell raised.
type Exception struct {
	Name      string `json:"name"`
	Value     string `json:"value"`
	Traceback string `json:"traceback"`
}
