// Package provision has the steps that set a connector up, change it and tear it down. The Temporal activities and
// `headgate run` both call them, and differ only in where they record what has been made.
//
// A connector is set up in this order:
//
//  1. Preflight finds the tables, and Router names their topics.
//  2. MakeTopics makes the topics. Kafka comes first, so that no slot holds the database's log while Kafka is down.
//  3. SourceSteps makes what the database needs, such as a publication and a slot.
//  4. pipeline.Initialize writes the first checkpoint. That comes last, so that it holds the slot's position.
//
// A change names and makes the new topics in the same way, and then calls SourceSteps.Update. Discovery and
// Router.AddRoutedTopics work out the changes that nobody has asked for. A teardown calls DropObject.
//
// Two rules make this safe through crashes. Every step can be repeated. And a thing is recorded before it is made,
// and forgotten only after it is gone, so that nothing is left behind and nothing of another's is ever dropped.
package provision
