/**
 * The recordings that are replayed. Each maps the steps that may differ, by index or by a pattern for
 * `METHOD /path`, to the reason.
 */
export const RECORDINGS: Record<string, Record<string, string>> = {
  "access-users-groups": {},
  "auth-login": {},
  "ct-clone-template": {},
  "ct-create": {},
  "ct-power-pending": {},
  "ct-update": {},
  "ct-volumes": {},
  "files-download-url": {},
  "files-upload": {},
  "network-node": {},
  "cluster-start": { "/(storage|qemu|lxc|pools|access)": "not simulated yet" },
};

/** Recordings that race the server's own timers, and so run at a scale at which a busy host cannot lose the race. */
export const TIME_SCALES: Record<string, number> = {};
