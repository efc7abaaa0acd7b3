package column

// Collation returns the name of a text's collation. It is empty unless the column comes from the catalog.
func (c Column) Collation() string { return c.collation }

// HasDeclaredScale reports whether the catalog has the column as FLOAT(M,D) or DOUBLE(M,D).
func (c Column) HasDeclaredScale() bool { return c.hasDeclaredScale }
