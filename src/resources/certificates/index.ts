import { bothNames, type Family, longName } from "../../objects/family.ts";

export const certificates: Family = {
  resources: [
    longName("certificate", async () => (await import("./custom.ts")).customCertificate),
    bothNames("acme_account", async () => (await import("./account.ts")).account),
    bothNames("acme_dns_plugin", async () => (await import("./plugin.ts")).dnsPlugin),
    bothNames("acme_certificate", async () => (await import("./order.ts")).acmeCertificate),
  ],
  dataSources: [
    bothNames("acme_account", async () => (await import("./account.ts")).accountDataSource),
    bothNames("acme_accounts", async () => (await import("./account.ts")).accountsDataSource),
    bothNames("acme_plugin", async () => (await import("./plugin.ts")).pluginDataSource),
    bothNames("acme_plugins", async () => (await import("./plugin.ts")).pluginsDataSource),
  ],
};
