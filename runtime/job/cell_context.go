package job

// MaxCellContexts is how many contexts a session may have.
const MaxCellContexts = 32

// CellContext names an interpreter of a session, which has variables and a working directory of its own.
type CellContext struct {
	// Name has up to 64 letters, digits, dots, dashes and underscores.
	Name string `json:"name"`
	// Language, Workdir and User are as in a Job, and default to the session's.
	Language string `json:"language"`
	Workdir  string `json:"workdir"`
	User     string `json:"user"`
}
