package sandbox_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hutch/hutch/runtime/job"
	"github.com/hutch/hutch/runtime/sandbox"
)

// This needs the image that "hutch image build python" makes, and sandbox.Init at the start of main.
func Example() {
	result, err := sandbox.Run(context.Background(), job.Job{
		Language: "python",
		Code:     "print(6 * 7); open('note.txt', 'w').write('hi')",
		Limits:   job.Limits{Memory: 64 << 20},
	}, sandbox.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Status, " ", result.Stdout)
	for _, file := range result.Files {
		fmt.Println(file.Change, file.Path, *file.Content)
	}
	// Output:
	// ok 42
	// added /home/user/note.txt hi
}
