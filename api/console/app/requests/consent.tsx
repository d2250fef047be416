import type { RequestView } from '../../../../shared/requests/request.js';

/** The link opens in this tab, which alone has the token that must complete the consent. */
export const ConsentControls = ({ request }: { request: Pick<RequestView, 'for' | 'url'> }) => (
  <div className="row end">
    <span className="muted grow">
      Only <b>{request.for}</b> can connect it.
    </span>
    <button name={JSON.stringify(['payload', 'granted'])} value="false">
      Decline
    </button>
    {request.url && (
      <a className="button primary" href={request.url} rel="noreferrer">
        Connect
      </a>
    )}
  </div>
);
