import { bothNames, type Family, longName, shortName } from "../../objects/family.ts";

export const node: Family = {
  resources: [
    longName("dns", async () => (await import("./settings.ts")).dns),
    longName("time", async () => (await import("./settings.ts")).time),
    shortName("node_config", async () => (await import("./settings.ts")).nodeConfig),
    longName("hosts", async () => (await import("./hosts.ts")).hosts),
    bothNames("apt_repository", async () => (await import("./apt.ts")).repository),
    bothNames("apt_standard_repository", async () => (await import("./apt.ts")).standardRepository),
    bothNames("cluster_options", async () => (await import("./cluster-options.ts")).clusterOptions),
    bothNames("metrics_server", async () => (await import("./metrics.ts")).metricsServer),
  ],
  dataSources: [
    longName("dns", async () => (await import("./settings.ts")).dnsDataSource),
    longName("time", async () => (await import("./settings.ts")).timeDataSource),
    shortName("node_config", async () => (await import("./settings.ts")).nodeConfigDataSource),
    longName("hosts", async () => (await import("./hosts.ts")).hostsDataSource),
    bothNames("apt_repository", async () => (await import("./apt.ts")).repositoryDataSource),
    bothNames("apt_standard_repository", async () => (await import("./apt.ts")).standardRepositoryDataSource),
    bothNames("metrics_server", async () => (await import("./metrics.ts")).metricsServerDataSource),
    longName("node", async () => (await import("./status.ts")).nodeDataSource),
    longName("nodes", async () => (await import("./status.ts")).nodesDataSource),
    bothNames("version", async () => (await import("./status.ts")).versionDataSource),
  ],
};
