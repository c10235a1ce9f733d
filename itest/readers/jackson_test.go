//go:build readers

package readers

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/format/learn"
)

const debianJackson = "/usr/share/java/jackson-databind.jar:/usr/share/java/jackson-core.jar:/usr/share/java/jackson-annotations.jar"

func TestStrictJacksonReadsWhatIsLearnedFromIt(t *testing.T) {
	t.Parallel()
	classes := t.TempDir()
	classpath := cmp.Or(os.Getenv("JACKSON_CLASSPATH"), debianJackson) + ":" + classes
	run(t, nil, "javac", "-cp", classpath, "-d", classes, "java/Application.java", "java/LocalTimes.java")

	var inputs, want []string
	lives := run(t, nil, "java", "-cp", classpath, "example.Application", "write")
	require.Len(t, lives, 6)
	for _, line := range lives {
		setup, live, _ := strings.Cut(line, " ")
		f, value := learnFrom(t, live)
		assert.EqualValues(t, 4102444800123, value.Expiry, live)

		stored, expiry := write(t, f, shop(), time.Hour)
		inputs = append(inputs, setup+" "+stored)
		want = append(want, fmt.Sprintf("%d 7 %s 38.50 %d", expiry, awkwardName, updated.UnixMilli()))

		stored, expiry = write(t, f, learn.Row{}, time.Minute)
		inputs = append(inputs, setup+" "+stored)
		want = append(want, fmt.Sprintf("%d null", expiry))
	}

	// The reader is strict indeed: a version, or a snake_case field, makes it throw.
	for _, format := range []string{"envelope", `{"expireTime":"$expiry millis","data":"$data"}`} {
		stored, _ := write(t, parse(t, format), shop(), time.Hour)
		inputs = append(inputs, "date-millis "+stored)
		want = append(want, "UnrecognizedPropertyException")
	}
	assert.Equal(t, want, run(t, inputs, "java", "-cp", classpath, "example.Application", "read"))
}
