package judge

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hutch/hutch/runtime/internal/inroot"
	"github.com/hutch/hutch/runtime/internal/runner"
)

// kattis is the convention that is not testlib, the default.
const kattis = "kattis"

// Paths in a validator's sandbox. Kattis's programs may put a file's name straight after that of the feedback folder.
const (
	spoolPath   = "/case"
	feedbackDir = "/output/"
	writtenPath = "/output/output"
)

// Exit codes.
const (
	testlibAccepted, testlibWrong, testlibMalformed, testlibPoints = 0, 1, 2, 7
	kattisAccepted, kattisWrong                                    = 42, 43
)

func arguments(convention, role string) []string {
	input, output, answer := spoolPath+"/"+inputFile, spoolPath+"/"+outputFile, spoolPath+"/"+answerFile
	switch {
	case convention == kattis:
		return []string{input, answer, feedbackDir}
	case role == "interactor":
		return []string{input, writtenPath, answer}
	}
	return []string{input, output, answer}
}

// feedback is what a validator has left in the feedback folder.
type feedback struct{ message, score string }

func readFeedback(convention string, root inroot.Root) (f feedback) {
	if convention != kattis {
		return f
	}
	const longestFile = 1 << 20
	var said []string
	for _, name := range []string{"judgeerror.txt", "teammessage.txt", "judgemessage.txt"} {
		if text := strings.TrimSpace(root.Read(feedbackDir+name, longestFile)); text != "" {
			said = append(said, text)
		}
	}
	// A log of the dialogue has its verdict at the end.
	if f.message = strings.Join(said, "\n"); len(f.message) > longestMessage {
		f.message = f.message[:longestMessage/2] + "\n" + f.message[len(f.message)-longestMessage/2:]
	}
	return feedback{strings.ToValidUTF8(f.message, "\uFFFD"), root.Read(feedbackDir+"score.txt", longestMessage)}
}

// interpret returns an error unless the validator ended as its convention has it.
func interpret(convention, role string, ending runner.Ending, left feedback) (d decision, err error) {
	printed := strings.TrimSpace(ending.Stdout.Valid + "\n" + ending.Stderr.Valid)
	d.message = cmp.Or(left.message, printed)
	failed := func(what string) error { return failure(what, left.message+"\n"+printed) }
	accepted := false
	switch code := ending.ExitCode; {
	case !ending.OK() && ending.Reason != "exit_code":
		return d, failed(ownSettings(role, ending.Message))
	case convention == kattis && (code == kattisAccepted || code == kattisWrong):
		if accepted, d.score = code == kattisAccepted, firstNumber(left.score); d.score == nil && left.score != "" {
			return d, failed(fmt.Sprintf("the %s wrote no number to score.txt, but %.40q", role, left.score))
		}
	case convention == kattis:
		return d, failed(fmt.Sprintf("the %s exited with code %d, and the kattis convention knows only 42 and 43", role, code))
	case code == testlibPoints:
		if d.score = cmp.Or(points(ending.Stderr.Valid), points(ending.Stdout.Valid)); d.score == nil {
			return d, failed(fmt.Sprintf(`the %s exited with code 7 but gave no points: print a line such as "points 0.5" to stderr`, role))
		}
		accepted = *d.score > 0
	case code == testlibAccepted, code == testlibWrong, code == testlibMalformed:
		accepted = code == testlibAccepted
	case code == kattisAccepted, code == kattisWrong:
		return d, failed(fmt.Sprintf("the %s exited with code %d, as those of Kattis do: set convention (--convention) to kattis", role, code))
	default:
		return d, failed(fmt.Sprintf("the %s exited with code %d, and the testlib convention knows only 0, 1, 2 and 7", role, code))
	}
	if !accepted {
		d.verdict = wrongAnswer(fmt.Sprintf("the %s refused the output", role))
		if lastLine := d.message[strings.LastIndexByte(d.message, '\n')+1:]; lastLine != "" {
			d.verdict.Message += fmt.Sprintf(": %.200q", lastLine)
		}
	}
	return d, nil
}

// points reads the first line that starts with "points", as testlib prints it, or else a number that starts the text.
func points(printed string) *float64 {
	for line := range strings.Lines(printed) {
		if rest, found := strings.CutPrefix(line, "points "); found {
			return firstNumber(rest)
		}
	}
	return firstNumber(printed)
}

func firstNumber(text string) *float64 {
	for word := range strings.FieldsSeq(text) {
		if number, err := strconv.ParseFloat(word, 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			return &number
		}
		break
	}
	return nil
}
