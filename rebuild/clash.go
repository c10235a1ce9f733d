package rebuild

func (j *Job) clash(c *captured, data []byte, _ int64) error {
	if !c.snap.Present() || j.OverwriteForeign {
		return nil
	}
	return j.Format.Incompatible(c.snap.Value, data, j.Source.Shape())
}
