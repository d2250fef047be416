import { client } from '../data/api.js';
import { ConfirmButton } from '../ui/actions.js';
import { PagedTable } from '../ui/lists.js';
import { Time } from '../ui/notes.js';

const load = (after?: string) =>
  client.grants({ after }).then(({ grants, next }) => ({ rows: grants, next }));

export const AccountsPage = () => (
  <main className="page stack">
    <h1>Connected accounts</h1>
    <PagedTable
      queryKey={['grants']}
      load={load}
      empty="No accounts are connected. An agent asks when one of its MCP servers needs one."
      columns={{
        Server: ({ server }) => server,
        Address: ({ origin }) => origin,
        Principal: ({ principalId }) => principalId,
        Scopes: ({ scope }) => scope,
        Connected: ({ grantedAt }) => <Time at={grantedAt} />,
        Access: ({ id, server }) => (
          <ConfirmButton
            label="Revoke"
            title={`Revoke access to ${server}`}
            act={() => client.revokeGrant(id)}
          >
            Its tokens are erased. The next Run that needs this server asks for a new consent.
          </ConfirmButton>
        ),
      }}
    />
  </main>
);
