package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/preheatd/preheatd/internal/load/postgres"
)

// planNode is a node of EXPLAIN's JSON.
type planNode struct {
	Type      string     `json:"Node Type"`
	Relation  string     `json:"Relation Name"`
	Cost      float64    `json:"Total Cost"`
	Filter    string     `json:"Filter"`
	IndexCond string     `json:"Index Cond"`
	Plans     []planNode `json:"Plans"`
}

// indexLookupCost is a little over the cost of finding one row by an index. A
// table that can be read whole for less is read whole whatever indexes it has.
const indexLookupCost = 10

func checkPlan(ctx context.Context, query *postgres.Query, id string, report *Report) error {
	explained, err := query.Explain(ctx, []string{id})
	if err != nil {
		return err
	}
	var plans []struct{ Plan planNode }
	if err := json.Unmarshal(explained, &plans); err != nil {
		return fmt.Errorf("read the query's plan: %w", err)
	}
	for _, p := range plans {
		p.Plan.warnOfScans(report)
	}
	return nil
}

func (n planNode) warnOfScans(report *Report) {
	wholeIndex := strings.HasPrefix(n.Type, "Index") && n.IndexCond == "" && n.Filter != ""
	if (n.Type == "Seq Scan" || wholeIndex) && n.Cost > indexLookupCost {
		report.warn("the plan scans the whole table %q (%s) at every load; index the column by which rows are found", n.Relation, n.Type)
	}
	for _, child := range n.Plans {
		child.warnOfScans(report)
	}
}
