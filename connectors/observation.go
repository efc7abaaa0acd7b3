package connectors

import (
	"encoding/json"
	"time"
)

// MostSamples is how many of a connector's samples are kept.
const MostSamples = 240

// Sample is a connector's figures at one run of the schedules.
type Sample struct {
	At               time.Time `json:"at"`
	EventsPerSecond  float64   `json:"eventsPerSecond" doc:"Since the sample before."`
	BytesPerSecond   float64   `json:"bytesPerSecond"`
	LagSeconds       float64   `json:"lagSeconds"`
	RetainedWALBytes int64     `json:"retainedWalBytes"`
}

// Event is one record of a connector's topics.
type Event struct {
	Topic     string            `json:"topic"`
	Partition int32             `json:"partition"`
	Offset    int64             `json:"offset"`
	Time      time.Time         `json:"time"`
	Key       json.RawMessage   `json:"key"`
	Value     json.RawMessage   `json:"value" doc:"Null for a tombstone."`
	Headers   map[string]string `json:"headers"`
}

// Tail says which of a connector's records to follow.
type Tail struct {
	// Tables holds patterns for Selector. None stands for all tables.
	Tables []string
	// Last is how many of the records that are there already come first.
	Last int
	// Skim leaves records out rather than fall behind.
	Skim bool
}

// MostLast bounds Tail.Last.
const MostLast = 100
