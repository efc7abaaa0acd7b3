package connectors

import (
	"strings"
	"testing"
)

func TestNearMissTellsSlipsFromNamesThatDifferOnPurpose(t *testing.T) {
	for _, c := range []struct {
		table             string
		slips, deliberate []string
	}{
		{
			"public.salaries",
			[]string{
				"salares", "salareis", "salary", "selarias", `"Salaries"`, `"public.salaries"`, "'salaries'",
				"pubic.salaries", "hr.salaries", "*.salares", `/public\.salares/`, "/^salaries$/", "/sal.*/",
			},
			[]string{"salaries_old", "salaries2", "sales", "staging.*", "hr.salares", "tmp_*", `/public\.(a|b)/`},
		},
		{
			"public.Audit Log",
			[]string{"audit_log", "AuditLog", "audit_lgo", "Audit*", `"Audit*"`},
			[]string{"audit_log_v2", "audit"},
		},
		{
			"audit.entries",
			[]string{"entries", "public.entries", "entry", "audti.*", `/audti\..*/`},
			[]string{"*", "public.*"},
		},
		{
			"public.orders",
			[]string{"order", "odrers"},
			[]string{"orders_old", "orders_v2", "orders_b", "old_orders", "offers"},
		},
		{"public.events_2027", []string{"event_2027", "events2027"}, []string{"events_2028", "events_2028*", "events"}},
		{"public.sales_eu", nil, []string{"sales_us", "sales_es"}},
		{"public.active_users", nil, []string{"inactive_users"}},
		{"tenant_1.users", []string{"tenant1.users"}, []string{"tenant_2.users", "tenant_2.*"}},
	} {
		schema, name, _ := strings.Cut(c.table, ".")
		table := TableName{schema, name}
		for _, entry := range c.slips {
			if !NearMissOf(entry)(table) {
				t.Errorf("%s is not taken for %s", entry, table)
			}
		}
		for _, entry := range c.deliberate {
			if NearMissOf(entry)(table) {
				t.Errorf("%s is taken for %s", entry, table)
			}
		}
	}
}
