package cli

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
)

var verifiedList = listing[connectors.TableVerification]{"TABLE,STATE,ROWS,MISSING,EXTRA,DIFFERENT,NOTE", "It has yet to end.", func(t connectors.TableVerification) []string {
	return []string{t.Table, string(t.State), count(t.Rows), count(t.Missing), count(t.Extra), count(t.Different), t.Note}
}}

var verificationList = listing[connectors.Verification]{"ID,STATE,ASKED,ROWS,DIFFERENCES", "There has been none. `headgate verify` makes one.", func(v connectors.Verification) []string {
	return []string{v.ID, string(v.State), ago(&v.CreatedAt), count(v.Rows), count(v.Differences())}
}}

// shownKeys is how many of each kind of difference people are shown.
const shownKeys = 10

func (s *session) showVerification(v connectors.Verification, err error) error {
	return show(s, v, err, func() {
		if v.Note != "" {
			s.out.marked("!", "%s", v.Note)
			return
		}
		verifiedList.print(s, v.Tables)
		for _, t := range v.Tables {
			for i, keys := range [][]json.RawMessage{t.MissingKeys, t.ExtraKeys, t.DifferentKeys} {
				for _, key := range keys[:min(len(keys), shownKeys)] {
					s.out.marked([]string{"-", "+", "~"}[i], "%s %s %s", t.Table, key, []string{"is missing from the topic", "is only in the topic", "differs"}[i])
				}
			}
		}
	})
}

func (s *session) verifyCommand() *cobra.Command {
	var request connectors.VerificationRequest
	var timeout time.Duration
	cmd := s.command("verify CONNECTOR [TABLE...]", "Compare topics with their tables, and exit with 1 if they differ", "headgate verify shop\nheadgate verify shop public.orders --repair",
		s.ofConnector(func(at path, tables []string) error {
			request.Tables = tables
			v, err := s.api.Verify(s.ctx, at.tenant, at.name, request)
			if err != nil {
				return err
			}
			if err := s.showVerification(s.awaitVerification(timeout, at, &v)); err != nil {
				return err
			}
			switch v.State {
			case connectors.Different:
				return &ExitError{No, errors.New("the topics differ from their tables: --repair sends the corrections")}
			case connectors.Inconclusive:
				return &ExitError{NoAnswer, errors.New("nothing differs, but some of it could not be judged")}
			default:
				return nil
			}
		}))
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "send the records that correct what differs")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up waiting after this long")
	return cmd
}

func (s *session) awaitVerification(timeout time.Duration, at path, v *connectors.Verification) (connectors.Verification, error) {
	var told connectors.State
	err := s.poll(timeout, func() (bool, error) {
		now, err := s.api.Verification(s.ctx, at.tenant, at.name, v.ID)
		if err != nil {
			return false, err
		}
		if *v = now; v.State != connectors.Pending {
			return true, nil
		}
		c, err := s.api.Connector(s.ctx, at.tenant, at.name)
		if state := c.Status.State; err == nil && state != told && state != connectors.Streaming {
			told = state
			s.errOut.printf("The verification waits while %s is %s. %s\n", at, state, c.Status.Reason)
		}
		return false, err
	})
	return *v, err
}

func (s *session) verificationsCommand() *cobra.Command {
	return s.command("verifications CONNECTOR [ID]", "List the latest verifications, or show one", "headgate connector verifications shop", s.ofConnector(func(at path, args []string) error {
		if len(args) > 0 {
			return s.showVerification(s.api.Verification(s.ctx, at.tenant, at.name, args[0]))
		}
		return verificationList.in(s)(s.api.Verifications(s.ctx, at.tenant, at.name))
	}))
}
