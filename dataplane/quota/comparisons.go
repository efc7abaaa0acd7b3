package quota

import "context"

// comparisons bounds the disk and memory that a process gives to comparisons of tables with their topics.
var comparisons = make(chan struct{}, 8)

// AwaitComparison waits until the tenant may compare one table, and returns the function that ends its turn.
// A tenant runs one comparison at a time, so that its tables, however many or slow, cannot take every turn.
func (s *Share) AwaitComparison(ctx context.Context) (release func(), err error) {
	select {
	case s.comparing <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case comparisons <- struct{}{}:
		return func() {
			<-comparisons
			<-s.comparing
		}, nil
	case <-ctx.Done():
		<-s.comparing
		return nil, ctx.Err()
	}
}
