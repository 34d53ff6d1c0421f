/** What Terraform and OpenTofu put in `TF_PLUGIN_MAGIC_COOKIE` when they start a provider. */
export const MAGIC_COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
