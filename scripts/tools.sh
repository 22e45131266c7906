# shellcheck shell=bash disable=SC2034
# The programs that scripts/test calls: how they are installed, and which tests cannot run without them. Sourced.
tools=$PWD/target/tools
export PATH=$tools/python/bin:$tools/programs/bin:$tools/prometheus/usr/bin:$tools/node-exporter/usr/bin:$PATH

install_debian_packages() {
  need_packages shellcheck cppcheck libibverbs-dev librdmacm-dev chromium tcsh slurm-client systemd python3-venv \
    ibsim-utils opensm infiniband-diags lldpd jq curl openssh-server openssh-client slurmctld slurmd munge
  command -v npm >/dev/null || need_packages npm
  # The lab installs its own packages, and builds its kernel's cache, when it first boots.
  tests/lab/softlab --hosts 'a b' --provider siw -- true
}

install_npm_packages() { npm ci --silent --no-audit --no-fund; }

install_python_packages() {
  [[ ! -x $tools/python/bin/kubernetes-validate ]] || return 0
  python3 -m venv "$tools/python" &&
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check junitparser check-jsonschema kubernetes-validate
}

install_promtool() { type promtool prometheus >/dev/null 2>&1 || need_unpacked "$tools/prometheus" prometheus; }

install_node_exporter() { need_unpacked "$tools/node-exporter" prometheus-node-exporter; }

install_conda_programs() {
  type grpcurl actionlint helm >/dev/null 2>&1 || need_conda "$tools/programs" grpcurl actionlint kubernetes-helm
}

# Only the headers, for the stand-ins.
install_gpu_headers() {
  need_conda "$tools/gpu-headers" --no-deps cuda-cudart-dev_linux-64=12.9 cuda-nvml-dev=12.9 rocr-runtime=6.3 &&
    need_unpacked "$tools/gpu-headers" libamdhip64-dev
}

# Each of these writes only in the checkout, and needs no root.
local_installers=(install_npm_packages install_python_packages install_promtool install_node_exporter install_conda_programs
  install_gpu_headers)

# has TOOL: a program, or one of the things named here.
has() {
  case $1 in
    rdma-headers) cc -E -include infiniband/verbs.h -include rdma/rdma_cma.h -x c /dev/null ;;
    gpu-headers) [[ -d $tools/gpu-headers/usr/include/hip ]] && compgen -G "$tools/gpu-headers/targets/*/include/nvml.h" ;;
    npm-packages) command -v npm && [[ -d node_modules/playwright-core ]] ;;
    chromium) command -v "${CHROMIUM:-chromium}" ;;
    veth-as-root) unshare --net ip link add one type veth peer name other ;;
    ibsim-as-root) ((EUID == 0)) && is_debian_12 ;;
    *) PATH=$PATH:/usr/sbin command -v "$1" ;;
  esac >/dev/null 2>&1
}

# A part of a Rust test's name, and then the tools that the test needs. Those of the lab all need the lab too.
rust_tests_and_tools=(
  'the_bindings_agree_with_the_headers rdma-headers'
  'an_uplink_that_trained_at_one_lane ibsim-as-root'
  'routes_are_those_that_ibtracert_follows ibsim-as-root'
  'ibqueryerrors_names_the_cable ibsim-as-root'
  'a_veth_gives_its_drivers_statistics veth-as-root'
  'expressions_expand_as_in_slurm scontrol'
  'other_readers_accept_the_files promtool junitparser check-jsonschema'
  'every_summary_states_what_the_verdict_rests_on check-jsonschema'
  'a_port_has_its_own_bandwidth_in_the_metrics promtool'
  'a_watch_serves_what_its_rules promtool curl'
  'a_watch_with_a_full_disk curl'
  'the_binary_is_sent_through_csh tcsh'
  'a_report_made_in_mid_run grpcurl'
  'only_the_right_certificate_is_served grpcurl'
  'runs_that_share_a_host_take_turns grpcurl'
)
