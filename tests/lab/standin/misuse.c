/* Shows that the stand-in refuses: it breaks three rules, and exits 0 only if each call fails. */
#include <infiniband/verbs.h>

int main(void)
{
	int count;
	struct ibv_context *context = ibv_open_device(ibv_get_device_list(&count)[0]);
	struct ibv_pd *domain = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	struct ibv_qp_init_attr shape = { .send_cq = cq, .recv_cq = cq, .cap = { .max_send_wr = 1 }, .qp_type = IBV_QPT_RC };
	struct ibv_qp *qp = ibv_create_qp(domain, &shape);
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 }, ready = { .qp_state = IBV_QPS_RTS };
	int mask = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;

	int skips_states = ibv_modify_qp(qp, &ready, IBV_QP_STATE);
	int lacks_pkey = ibv_modify_qp(qp, &init, mask);
	int is_right = ibv_modify_qp(qp, &init, mask | IBV_QP_PKEY_INDEX);
	int frees_early = ibv_dealloc_pd(domain);
	return !(skips_states && lacks_pkey && !is_right && frees_early);
}
