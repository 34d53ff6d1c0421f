/** A node's certificates. They are stored and told, but the simulator goes on presenting its own. */
import { ApiError, badParams, fail } from "../../core/errors.ts";
import { flag, required } from "../../core/params.ts";
import { type Area, anyUser, type Call, del, get, needs, post, put } from "../../core/route.ts";
import { acme, acmeOrderOf, nodeConfigs } from "../../model/acme.ts";
import { slice } from "../../model/cluster.ts";
import { isUnreachable } from "../../model/outside.ts";
import type { Job } from "../../model/tasks.ts";
import { accountRoutes } from "./accounts.ts";
import { pluginRoutes } from "./plugins.ts";
import { assertUsable, infoOf, issue, type KeyedCertificate, pemText, withoutLeadingText } from "./x509.ts";

/** By node. */
export const customCertificates = slice(() => new Map<string, KeyedCertificate>());

const CUSTOM_FILE = "pveproxy-ssl.pem";
const RENEWAL_SECONDS = 30 * 86_400;

const customOf = ({ cluster, node }: Job): KeyedCertificate | undefined => customCertificates(cluster).get(node.name);

function install(job: Job, certificate: KeyedCertificate, force: boolean | undefined): void {
  if (!force && customOf(job)) fail("Custom certificate file exists but force flag is not set.");
  assertUsable(certificate);
  job.cluster.assertQuorum();
  customCertificates(job.cluster).set(job.node.name, certificate);
}

function acmeTask(call: Call, type: string, work: (job: Job, domains: string[]) => Promise<unknown>): string {
  const { account, domains } = acmeOrderOf(call.cluster, nodeConfigs(call.cluster).get(call.node.name) ?? {});
  if (domains.length === 0) throw new ApiError(500, "ACME domain list in node configuration is missing!\n");
  return call.task(type, "", async (job) => {
    if (!acme(job.cluster).accounts.has(account)) fail(`ACME account config file '${account}' does not exist.`);
    job.log("Loading ACME account details");
    await work(job, domains);
  });
}

function order(call: Call, type: string, force: boolean | undefined): string {
  return acmeTask(call, type, async (job, domains) => {
    for (const domain of domains) {
      job.log(`The validation for ${domain} is pending!`);
      await job.sleep(1000);
      if (isUnreachable(domain)) fail(`validating challenge '${domain}' failed - status: invalid`);
    }
    job.log("Setting pveproxy certificate and key");
    install(job, await issue(domains, job.cluster.clock.epoch() * 1000), force);
  });
}

const allow = needs("/nodes/{node}", "Sys.Modify");
const [CUSTOM, ACME] = ["/nodes/{node}/certificates/custom", "/nodes/{node}/certificates/acme/certificate"] as const;

export const certificatesArea: Area = {
  routes: [
    ...accountRoutes,
    ...pluginRoutes,
    get("/nodes/{node}/certificates/info", { allow: anyUser }, (call) => {
      const { certificate, authorityId } = call.cluster;
      const issuer = `/CN=Proxmox Virtual Environment/OU=${authorityId}/O=PVE Cluster Manager CA`;
      const own = [
        { ...infoOf("pve-root-ca.pem", certificate), subject: issuer, issuer },
        { ...infoOf("pve-ssl.pem", call.node.certificate?.cert ?? certificate), issuer },
      ];
      const custom = customOf(call);
      return custom ? [...own, infoOf(CUSTOM_FILE, custom.pem)] : own;
    }),
    post(
      CUSTOM,
      {
        allow,
        params: {
          certificates: required(pemText("CERTIFICATE", true)),
          key: pemText("[A-Z ]+", false),
          force: flag,
          restart: flag,
        },
      },
      (call, { certificates, key: given, force }) => {
        const key =
          given ??
          customOf(call)?.key ??
          badParams({ key: "Attempted to upload custom certificate without (existing) key." });
        install(call, { pem: withoutLeadingText(certificates), key: withoutLeadingText(key) }, force);
        return infoOf(CUSTOM_FILE, withoutLeadingText(certificates));
      },
    ),
    del(CUSTOM, { allow, params: { restart: flag } }, (call) => {
      customCertificates(call.cluster).delete(call.node.name);
    }),
    post(ACME, { allow, params: { force: flag } }, (call, { force }) => {
      if (!force && customOf(call)) badParams({ force: "Custom certificate exists but 'force' is not set." });
      return order(call, "acmenewcert", force);
    }),
    put(ACME, { allow, params: { force: flag } }, (call, { force }) => {
      const { pem } = customOf(call) ?? fail("No current (custom) certificate found, please order a new certificate!");
      if (!force && infoOf(CUSTOM_FILE, pem).notafter > call.cluster.clock.epoch() + RENEWAL_SECONDS) {
        badParams({ force: "Certificate does not expire within the next 30 days, and 'force' is not set." });
      }
      return order(call, "acmerenew", true);
    }),
    del(ACME, { allow }, (call) => {
      if (!customOf(call))
        fail(`can't open '/etc/pve/nodes/${call.node.name}/${CUSTOM_FILE}' - No such file or directory`);
      return acmeTask(call, "acmerevoke", async (job) => customCertificates(job.cluster).delete(job.node.name));
    }),
  ],
};
