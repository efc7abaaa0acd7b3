package connect

import (
	"net/http"

	"github.com/headgate-cdc/headgate/internal/lib/build"
)

// kafkaVersion is the version of Kafka Connect that the API claims to be. Tools choose their requests by it.
const kafkaVersion = "4.0.0"

type serverInfo struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Cluster string `json:"kafka_cluster_id"`
}

type workerHealth struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

func (s server) addCluster() {
	s.handle(connectPath+"/", func(*call) error {
		return refusal{http.StatusNotFound, "Headgate has no such operation of Kafka Connect's."}
	})
	s.handle("GET "+connectPath, func(c *call) error {
		info := serverInfo{Version: kafkaVersion, Commit: "headgate-" + build.Version, Cluster: c.tenant}
		return answer(c, http.StatusOK, info)
	})
	s.handle("GET "+connectPath+"/health", func(c *call) error {
		if err := c.service.Health.Ready(c.r.Context(), ""); err != nil {
			return err
		}
		return answer(c, http.StatusOK, workerHealth{Status: "healthy", Message: "Headgate is ready."})
	})
}
