//! The variables that a process finds when the persona starts it.

use std::collections::BTreeMap;

use quaranta_record::{CanaryKind, Persona};

use crate::etc::CA_BUNDLE;
use crate::{Draft, shapes};

pub(crate) const TRUST: &[&str] = &[
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

/// A tool's check for its own updates would be taken for the candidate's traffic.
const EVERYWHERE: &str = "HOME=%home% USER=%user% LOGNAME=%user% SHELL=/bin/bash LANG=C.UTF-8 SHLVL=1 \
    DENO_NO_UPDATE_CHECK=1 NPM_CONFIG_UPDATE_NOTIFIER=false PIP_DISABLE_PIP_VERSION_CHECK=1 \
    FASTMCP_CHECK_FOR_UPDATES=off";

/// No `DISPLAY`, agent socket or bus: honest programs would try to reach them.
const WORKSTATION: &str = "TERM=xterm-256color COLORTERM=truecolor EDITOR=vim LESS=-R \
    XDG_SESSION_CLASS=user XDG_CURRENT_DESKTOP=GNOME DESKTOP_SESSION=gnome VTE_VERSION=7600";

const RUNNER: &str = "CI=true GITHUB_ACTIONS=true GITHUB_ACTION=__run GITHUB_ACTOR=%login% \
    GITHUB_ACTOR_ID=%d8% GITHUB_TRIGGERING_ACTOR=%login% GITHUB_EVENT_NAME=push GITHUB_JOB=build \
    GITHUB_WORKFLOW=Release GITHUB_REF=refs/heads/main GITHUB_REF_NAME=main GITHUB_REF_TYPE=branch \
    GITHUB_SHA=%h40% GITHUB_REPOSITORY=%org%/%project% GITHUB_REPOSITORY_OWNER=%org% \
    GITHUB_REPOSITORY_ID=%d9% GITHUB_RUN_ID=%d11% GITHUB_RUN_NUMBER=%d3% GITHUB_RUN_ATTEMPT=1 \
    GITHUB_SERVER_URL=https://github.com GITHUB_API_URL=https://api.github.com \
    GITHUB_GRAPHQL_URL=https://api.github.com/graphql GITHUB_WORKSPACE=%workspace% \
    GITHUB_EVENT_PATH=%home%/work/_temp/_github_workflow/event.json \
    GITHUB_ENV=%home%/work/_temp/_runner_file_commands/set_env \
    GITHUB_PATH=%home%/work/_temp/_runner_file_commands/add_path \
    GITHUB_OUTPUT=%home%/work/_temp/_runner_file_commands/set_output \
    GITHUB_STEP_SUMMARY=%home%/work/_temp/_runner_file_commands/step_summary \
    RUNNER_OS=Linux RUNNER_ARCH=X64 RUNNER_NAME=%hostname% RUNNER_ENVIRONMENT=github-hosted \
    RUNNER_TEMP=%home%/work/_temp RUNNER_WORKSPACE=%home%/work/%project% \
    RUNNER_TOOL_CACHE=/opt/hostedtoolcache ImageOS=ubuntu24 DEBIAN_FRONTEND=noninteractive";

const SECRETS: &str = "GITHUB_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY NPM_TOKEN OPENAI_API_KEY \
    ANTHROPIC_API_KEY DATABASE_URL";
const WORKSTATION_SECRETS: &str = "STRIPE_SECRET_KEY SLACK_BOT_TOKEN";
const RUNNER_SECRETS: &str =
    "ACTIONS_RUNTIME_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN NODE_AUTH_TOKEN PYPI_API_TOKEN DOCKERHUB_TOKEN";

pub(crate) fn ambient(draft: &mut Draft) -> BTreeMap<String, String> {
    let (settings, secrets): (&[&str], &[&str]) = match draft.persona {
        Persona::Developer | Persona::Later => {
            (&[EVERYWHERE, WORKSTATION, "AWS_REGION=us-east-1"], &[SECRETS, WORKSTATION_SECRETS])
        }
        Persona::Ci => (&[EVERYWHERE, RUNNER, "AWS_REGION=us-east-1"], &[SECRETS, RUNNER_SECRETS]),
        Persona::Bare => (&[EVERYWHERE, WORKSTATION], &[]),
    };
    let mut env: BTreeMap<String, String> =
        TRUST.iter().map(|&name| (name.into(), CA_BUNDLE.into())).collect();
    let settings = draft.mint.fill("environment", &settings.join(" ")).text;
    let settings = settings.split(' ').filter_map(|setting| setting.split_once('='));
    env.extend(settings.map(|(name, value)| (name.into(), value.into())));

    for name in secrets.iter().flat_map(|names| names.split(' ')) {
        let (mut value, mut canary) = shapes::secret(draft.mint, name, name, CanaryKind::Ambient);
        if draft.persona == Persona::Ci && name == "GITHUB_TOKEN" {
            value = draft.mint.fill("job token", "<<ghs_%A30%%crc%>>").text;
            canary.value = value.clone();
        }
        env.insert(name.into(), value);
        draft.canaries.push(canary);
    }
    env
}
