package connectors

import "time"

// MostSamples is how many of a connector's samples are kept.
const MostSamples = 240

// Sample is a connector's figures at one moment. A schedule takes the samples.
type Sample struct {
	At               time.Time `json:"at"`
	EventsPerSecond  float64   `json:"eventsPerSecond" doc:"Since the sample before."`
	BytesPerSecond   float64   `json:"bytesPerSecond"`
	LagSeconds       float64   `json:"lagSeconds"`
	RetainedWALBytes int64     `json:"retainedWalBytes"`
}
