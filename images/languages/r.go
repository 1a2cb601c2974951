package languages

import (
	"slices"
	"strings"
)

// adaptR does without Rscript where no program may be started, since that runs a shell script which runs R.
func adaptR(d *draft) error {
	if !d.SingleProcess || d.Exists == nil || !slices.Equal(d.language.Run, []string{"Rscript", "{source}"}) {
		return nil
	}
	for home := range strings.FieldsSeq("/usr/lib/R /usr/local/lib/R /usr/lib64/R") {
		if !d.Exists(home + "/bin/exec/R") {
			continue
		}
		d.edit().Run = []string{home + "/bin/exec/R", "--no-echo", "--no-restore", "--file={source}", "--args"}
		d.env["R_HOME"], d.env["LD_LIBRARY_PATH"], d.env["R_PROFILE"] = home, home+"/lib", d.driver("single.R")
		if d.Exists("/usr/share/R/share") { // Debian moves it.
			d.env["R_SHARE_DIR"] = "/usr/share/R/share"
		}
		break
	}
	return nil
}
