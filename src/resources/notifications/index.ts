import { type Family, nativeName } from "../../objects/family.ts";

export const notifications: Family = {
  resources: [
    nativeName("notification_target_sendmail", async () => (await import("./targets.ts")).sendmail),
    nativeName("notification_target_smtp", async () => (await import("./targets.ts")).smtp),
    nativeName("notification_target_gotify", async () => (await import("./targets.ts")).gotify),
    nativeName("notification_target_webhook", async () => (await import("./webhook.ts")).webhook),
    nativeName("notification_matcher", async () => (await import("./matcher.ts")).matcher),
  ],
  dataSources: [nativeName("notification_targets", async () => (await import("./targets.ts")).targetsDataSource)],
};
