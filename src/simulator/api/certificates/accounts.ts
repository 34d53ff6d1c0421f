/** ACME accounts. The authority is pretended: it accepts everyone, unless its host cannot exist. */
import { badParams, fail } from "../../core/errors.ts";
import { configId, email, listOf } from "../../core/formats.ts";
import { required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, post, put, rootOnly } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { type AcmeAccount, acme } from "../../model/acme.ts";
import { isUnreachable } from "../../model/outside.ts";

const PRODUCTION = "https://acme-v02.api.letsencrypt.org/directory";
const DIRECTORIES = [
  { name: "Let's Encrypt V2", url: PRODUCTION },
  { name: "Let's Encrypt V2 Staging", url: "https://acme-staging-v02.api.letsencrypt.org/directory" },
];

const contactsIn = (list: string | undefined): string[] => splitList(list).map((address) => `mailto:${address}`);

function accountOf({ cluster }: Call, name: string): AcmeAccount {
  return acme(cluster).accounts.get(name) ?? badParams({ name: `ACME account config file '${name}' does not exist.` });
}

const ONE = "/cluster/acme/account/{name}";

export const accountRoutes = [
  get("/cluster/acme/directories", { allow: anyUser }, () => DIRECTORIES),
  get("/cluster/acme/account", { privileged: true, allow: anyUser }, ({ cluster }) =>
    [...acme(cluster).accounts.keys()].map((name) => ({ name })),
  ),
  post(
    "/cluster/acme/account",
    {
      allow: rootOnly,
      params: {
        name: configId,
        contact: required(listOf(email)),
        directory: text({ pattern: /https?:\/\/.*/ }),
        tos_url: text(),
        "eab-kid": text({ requires: "eab-hmac-key" }),
        "eab-hmac-key": text({ requires: "eab-kid" }),
      },
    },
    (call, { name = "default", contact, directory = PRODUCTION, tos_url: tos }) => {
      const state = acme(call.cluster);
      const taken = `ACME account config file '${name}' already exists.`;
      if (state.accounts.has(name)) badParams({ name: taken });
      return call.task("acmeregister", "", async (job) => {
        job.log("Registering ACME account..");
        await job.sleep(1000);
        if (state.accounts.has(name)) fail(taken);
        const [scheme, , host] = directory.split("/");
        if (isUnreachable(host)) fail(`Registration failed: Error: GET to ${directory}`);
        const createdAt = new Date(call.cluster.clock.epoch() * 1000).toISOString();
        const location = `${scheme}//${host}/acme/acct/${++state.registered}`;
        const account = { contact: contactsIn(contact), createdAt, status: "valid" };
        state.accounts.set(name, { account, directory, location, tos });
        job.log(`Registration successful, account URL: '${location}'`);
      });
    },
  ),
  get(ONE, { privileged: true, allow: rootOnly, params: { name: configId } }, (call, { name = "default" }) =>
    accountOf(call, name),
  ),
  put(
    ONE,
    { allow: rootOnly, params: { name: configId, contact: listOf(email) } },
    (call, { name = "default", contact }) => {
      const { account } = accountOf(call, name);
      return call.task(contact ? "acmeupdate" : "acmerefresh", "", async () => {
        if (contact) account.contact = contactsIn(contact);
      });
    },
  ),
  del(ONE, { allow: rootOnly, params: { name: configId } }, (call, { name = "default" }) => {
    accountOf(call, name);
    return call.task("acmedeactivate", "", async () => void acme(call.cluster).accounts.delete(name));
  }),
];
