package casscript

// arguments is a Redis command in the form that go-redis takes.
type arguments = []any

func command(more int, name string) arguments {
	return append(make(arguments, 0, 1+more), name)
}

// appendKeys adds pointers, which fit an interface without an allocation each.
func appendKeys(args arguments, keys []string) arguments {
	for i := range keys {
		args = append(args, &keys[i])
	}
	return args
}
