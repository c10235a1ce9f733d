package fieldname

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCamelCase(t *testing.T) {
	for column, want := range map[string]string{"id": "id", "a_b_c": "aBC", "line_1": "line1", "_id": "_id", "TypeID": "TypeID", "a__é": "aÉ"} {
		assert.Equal(t, want, Of(column, true))
	}
}
