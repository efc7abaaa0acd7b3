package web

// pageAfter returns the link to another page of the list that is shown, with the same search.
func (v *visit) pageAfter(after string) string {
	query := v.r.URL.Query()
	query.Del("after")
	if after != "" {
		query.Set("after", after)
	}
	return "?" + query.Encode()
}
