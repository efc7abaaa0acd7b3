package tenants

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// The security protocols of a KafkaAccess.
const (
	OverTLS    = "SASL_SSL"
	InTheClear = "SASL_PLAINTEXT"
)

// KafkaAccess is what a consumer needs to read a tenant's topics.
type KafkaAccess struct {
	Brokers          []string       `json:"brokers"`
	SecurityProtocol string         `json:"securityProtocol" enum:"SASL_SSL,SASL_PLAINTEXT"`
	Mechanism        string         `json:"mechanism" example:"SCRAM-SHA-512"`
	Username         string         `json:"username"`
	Password         string         `json:"password,omitempty" doc:"Shown once, when it is issued."`
	TopicPrefix      string         `json:"topicPrefix"`
	GroupPrefix      string         `json:"groupPrefix"`
	IsolationLevel   string         `json:"isolationLevel" doc:"Any other level also shows aborted records." example:"read_committed"`
	Clients          ClientSettings `json:"clients"`
}

// ClientSettings is a KafkaAccess as clients take it. PASSWORD stands for a password that is not shown,
// and USERNAME for the user of a tenant that has no login.
type ClientSettings struct {
	Java       string `json:"java" doc:"A properties file."`
	Librdkafka string `json:"librdkafka" doc:"A properties file, which kcat -F reads too."`
	Kcat       string `json:"kcat" doc:"A command line; add -C -t TOPIC."`
}

// LoginOrPlaceholders returns the user and password as ClientSettings has them.
func (k KafkaAccess) LoginOrPlaceholders() (username, password string) {
	return cmp.Or(k.Username, "USERNAME"), cmp.Or(k.Password, "PASSWORD")
}

// WithClients returns k with Clients filled. No value needs quoting, since a login that is shown is one that
// Headgate made.
func (k KafkaAccess) WithClients() KafkaAccess {
	username, password := k.LoginOrPlaceholders()
	common := []string{
		"bootstrap.servers=" + strings.Join(k.Brokers, ","), "security.protocol=" + k.SecurityProtocol,
		"sasl.mechanism=" + k.Mechanism, "isolation.level=" + k.IsolationLevel,
	}
	login := []string{"sasl.username=" + username, "sasl.password=" + password}
	file := func(more ...string) string {
		return strings.Join(slices.Concat(common, more), "\n") + "\n# group.id must begin with " + k.GroupPrefix + "\n"
	}
	const loginModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	jaas := fmt.Sprintf("sasl.jaas.config=%s required username=%q password=%q;", loginModule, username, password)
	k.Clients = ClientSettings{
		Java:       file(jaas),
		Librdkafka: file(login...),
		Kcat:       "kcat -X " + strings.Join(common, " -X ") + " -X " + strings.Join(login, " -X "),
	}
	return k
}

// Login is a Kafka user that the operator has made, for a cluster whose users Headgate cannot make.
type Login struct {
	Username string `json:"username"`
	Password string `json:"password" doc:"Headgate logs in with it, and never shows it."`
}

var plainKafkaName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$`)

// Check adds what is wrong with the login to faults. name is the login's field in the request.
func (l Login) Check(faults *field.Errors, name string) {
	faults.Check(name+".username", CheckKafkaName(l.Username))
	if l.Password == "" {
		faults.Add(name+".password", "give the user's password")
	}
}

// CheckKafkaName checks the name of a Kafka user, or a prefix of groups or topics.
func CheckKafkaName(name string) error {
	if !plainKafkaName.MatchString(name) {
		return errors.New(`use 1 to 200 letters, digits, ".", "_" and "-", with a letter or digit first`)
	}
	return nil
}

// Logins is a tenant's two Kafka users, as the operator supplies them.
type Logins struct {
	Reader Login `json:"reader" doc:"For the tenant's consumers."`
	Writer Login `json:"writer" doc:"For Headgate's workers alone."`
}

// CredentialRequest asks for another Kafka login for a tenant's consumers.
type CredentialRequest struct {
	Name  string `json:"name" example:"warehouse"`
	Login *Login `json:"login,omitempty" doc:"From the operator, where Headgate cannot make users."`
}

// Credential is a Kafka login for a tenant's consumers.
type Credential struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	State     CredentialState `json:"state" enum:"provisioning,active,revoking"`
	Kafka     KafkaAccess     `json:"kafka"`
	CreatedAt time.Time       `json:"createdAt"`
	ExpiresAt *time.Time      `json:"expiresAt,omitempty" doc:"Set once it has been rotated or revoked."`
}

// CredentialState says whether Kafka knows a login.
type CredentialState string

// The states of a credential.
const (
	CredentialProvisioning CredentialState = "provisioning"
	CredentialActive       CredentialState = "active"
	CredentialRevoking     CredentialState = "revoking"
)

// Group is one of a tenant's consumer groups.
type Group struct {
	Name   string     `json:"name"`
	Active bool       `json:"active" doc:"Whether it has members."`
	Lag    int64      `json:"lag" doc:"The offsets that it has yet to commit. Each Kafka transaction takes one beside its records."`
	Topics []TopicLag `json:"topics" nullable:"false"`
}

// TopicLag is one topic's part of a group's lag.
type TopicLag struct {
	Topic string `json:"topic"`
	Lag   int64  `json:"lag"`
}
