package domain

// A Finding is the outcome of one of the checks that `sark doctor` prints.
type Finding struct {
	// Subject is what was checked, such as "template".
	Subject string
	OK      bool
	// Detail is what was found.
	Detail string
	// Remedy tells the operator how to mend a failed check.
	Remedy string
}
