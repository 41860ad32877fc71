// SPDX-License-Identifier: GPL-2.0-only
/* Which tenant a client belongs to, and what its policy allows. */
#include "support/fixture.h"

static __u64 tenant_of(const char *cgroup)
{
	return tenant_info(client_open_in(cgroup).fd).cgroup;
}

static int try_high_priority(int fd)
{
	return TRY(fd, QUEUE_CREATE, queue_create, .priority = DRM_BRAZE_PRIORITY_HIGH);
}

TEST_F(braze, set_refusals)
{
	__u64 id = cgroup_create("a");

	EXPECT_EQ(EINVAL, TRY(self->fd, TENANT_SET, tenant, .cgroup = id,
			      .weight = DRM_BRAZE_WEIGHT_MAX + 1));
	EXPECT_EQ(EINVAL,
		  TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .weight = 1, .max_priority = 2));
	EXPECT_EQ(EINVAL,
		  TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .weight = 1, .max_priority = -2));
	EXPECT_EQ(EINVAL, TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .max_priority = 1));
	EXPECT_EQ(EINVAL, TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .gpu_memory_bytes = 1));
	EXPECT_EQ(ENOENT, TRY(self->fd, TENANT_SET, tenant, .cgroup = id));
	EXPECT_EQ(ENOENT, TRY(self->fd, TENANT_SET, tenant, .cgroup = id + UNKNOWN, .weight = 1));
	drop_privileges();
	EXPECT_EQ(EACCES, TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .weight = 1));
}

TEST_F(braze, policy_applies_at_once_and_can_be_removed)
{
	__u64 id = cgroup_create("a");
	struct drm_braze_tenant defaults = { .cgroup = id, .weight = DRM_BRAZE_WEIGHT_DEFAULT };
	struct drm_braze_tenant policy = { id, 5, DRM_BRAZE_WEIGHT_MAX, DRM_BRAZE_PRIORITY_HIGH };
	int fd = client_open_in("a").fd;
	struct drm_braze_tenant seen;

	EXPECT_EQ(EACCES, try_high_priority(fd));
	ASSERT_EQ(0, CALL(self->fd, TENANT_SET, &policy));
	seen = tenant_info(fd);
	EXPECT_EQ(0, memcmp(&policy, &seen, sizeof(seen)));
	EXPECT_EQ(0, try_high_priority(fd));
	EXPECT_EQ(EACCES, try_high_priority(self->fd));

	ASSERT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = id));
	seen = tenant_info(fd);
	EXPECT_EQ(0, memcmp(&defaults, &seen, sizeof(seen)));
}

TEST_F(braze, policy_can_be_removed_after_its_cgroup)
{
	__u64 id = TENANT(self->fd, "a", .weight = 1);

	ASSERT_EQ(0, rmdir(CGROUP_PATH("a", "")));
	EXPECT_EQ(2, sysfs_number("tenants"));
	EXPECT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = id));
	EXPECT_EQ(1, sysfs_number("tenants"));
}

TEST_F(braze, lowered_ceiling_applies_to_existing_queues)
{
	__u64 id = TENANT(self->fd, "a", .weight = 1, .max_priority = DRM_BRAZE_PRIORITY_HIGH);
	struct client normal = client_open_in("a");
	struct client high = WITH_QUEUE(normal, .priority = DRM_BRAZE_PRIORITY_HIGH);
	struct worker *cpu = cpu_worker_open(normal);

	ASSERT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = id, .weight = 1));
	submit(normal);
	submit(high);
	worker_serve(cpu);
	EXPECT_TRUE(is_pending(high, 1));
}

TEST_F(braze, tenant_is_the_ancestor_at_a_fixed_depth)
{
	__u64 parent = cgroup_create("a"), child = cgroup_create("a/b");

	EXPECT_EQ(parent, tenant_of("a/b"));
	parameter_set("tenant_depth", 3);
	EXPECT_EQ(child, tenant_of("a/b"));
	EXPECT_EQ(parent, tenant_of("a"));
}

TEST_F(braze, nearest_policy_overrides_the_depth)
{
	__u64 outer = TENANT(self->fd, "a", .weight = 1);
	__u64 inner = TENANT(self->fd, "a/b", .weight = 1);

	cgroup_create("a/b/c");
	cgroup_create("a/d");
	parameter_set("tenant_depth", 9);
	EXPECT_EQ(inner, tenant_of("a/b/c"));
	EXPECT_EQ(outer, tenant_of("a/d"));
}

static __u64 for_each_child(int fd, const char *cgroup, __u32 weight)
{
	struct drm_braze_policy policy = { .tenant = { cgroup_create(cgroup), .weight = weight },
					   .host_memory_bytes = weight * PAGE,
					   .flags = DRM_BRAZE_POLICY_EACH_CHILD,
					   .owner = weight };

	MUST(!CALL(fd, POLICY_SET, &policy));
	return policy.tenant.cgroup;
}

/* The kubelet puts guaranteed pods beside the cgroup that holds the burstable ones. */
TEST_F(braze, each_child_is_a_tenant_with_a_copy_of_the_policy)
{
	__u64 pods = for_each_child(self->fd, "pods", 2);
	__u64 guaranteed = cgroup_create("pods/1");
	__u64 burstable = (for_each_child(self->fd, "pods/b", 3), cgroup_create("pods/b/2"));
	__u64 other = cgroup_create("pods/b/3");
	int fd = (cgroup_create("pods/b/2/container"), client_open_in("pods/b/2/container").fd);

	cgroup_create("pods/1/container");
	EXPECT_EQ(guaranteed, tenant_of("pods/1/container"));
	EXPECT_EQ(2, tenant_info(client_open_in("pods/1").fd).weight);
	EXPECT_EQ(other, tenant_of("pods/b/3"));
	EXPECT_EQ(pods, tenant_of("pods"));
	EXPECT_EQ(burstable, tenant_info(fd).cgroup);
	EXPECT_EQ(3, tenant_info(fd).weight);
	EXPECT_EQ(3 * PAGE, device_info(fd).max_buffer_bytes);
}

TEST_F(braze, child_follows_its_parents_policy_unless_it_has_its_own)
{
	__u64 parent = for_each_child(self->fd, "a", 2), child = cgroup_create("a/b");
	int fd = client_open_in("a/b").fd;

	ASSERT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = child, .weight = 9));
	ASSERT_EQ(0, TRY(self->fd, POLICY_SET, policy, .tenant = { parent, .weight = 5 },
			 .flags = DRM_BRAZE_POLICY_EACH_CHILD));
	EXPECT_EQ(9, tenant_info(fd).weight);
	ASSERT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = child));
	EXPECT_EQ(5, tenant_info(fd).weight);
	ASSERT_EQ(0, TRY(self->fd, TENANT_SET, tenant, .cgroup = parent));
	EXPECT_EQ(DRM_BRAZE_WEIGHT_DEFAULT, tenant_info(fd).weight);
}

TEST_F(braze, policies_can_be_listed)
{
	__u64 parent = for_each_child(self->fd, "a", 2), child = cgroup_create("a/b");
	struct drm_braze_policy policy = { .tenant.cgroup = parent };

	client_open_in("a/b");
	ASSERT_EQ(0, CALL(self->fd, POLICY_GET, &policy));
	EXPECT_TRUE(policy.tenant.cgroup == parent && policy.owner == 2 && policy.flags);
	policy.tenant.cgroup++;
	ASSERT_EQ(0, CALL(self->fd, POLICY_GET, &policy));
	EXPECT_TRUE(policy.tenant.cgroup == child && policy.tenant.weight == 2 && !policy.owner);
	EXPECT_EQ(ENOENT, TRY(self->fd, POLICY_GET, policy, .tenant.cgroup = child + 1));
	EXPECT_EQ(EINVAL, TRY(self->fd, POLICY_SET, policy, .tenant = { child, .weight = 1 },
			      .flags = UNKNOWN_FLAG));
	drop_privileges();
	EXPECT_EQ(EACCES, CALL(self->fd, POLICY_GET, &policy));
	EXPECT_EQ(EACCES, CALL(self->fd, POLICY_SET, &policy));
}

TEST_F(braze, fd_keeps_its_tenant_in_another_cgroup)
{
	__u64 own = cgroup_create("a");
	int fd = client_open_in("a").fd;

	TENANT(self->fd, "privileged", .weight = 1, .max_priority = DRM_BRAZE_PRIORITY_HIGH);
	cgroup_enter("privileged");
	EXPECT_EQ(own, tenant_info(fd).cgroup);
	EXPECT_EQ(EACCES, try_high_priority(fd));
}

TEST_F(braze, tenant_has_a_limit_of_clients)
{
	int last = -1;

	for (__u32 left = device_info(self->fd).max_clients - 1; left; left--)
		last = node_open();
	EXPECT_EQ(EMFILE, ERRNO_OF(open(NODE, O_RDWR)));
	cgroup_create("a");
	client_open_in("a");
	close(last);
	EXPECT_EQ(0, ERRNO_OF(open(NODE, O_RDWR)));
}

TEST_F(braze, tenant_has_a_limit_of_buffers_over_all_its_clients)
{
	struct client second = client_open(), stranger = (cgroup_create("a"), client_open_in("a"));
	__u32 handle;
	int dmabuf;

	parameter_set("tenant_buffers", 3);
	buffer_create(second.fd, 1, 0);
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	ASSERT_EQ(0, prime_export(stranger.fd, buffer_create(stranger.fd, 1, 0).handle, &dmabuf));
	EXPECT_EQ(ENOSPC, prime_import(self->fd, dmabuf, &handle));
	close(second.fd);
	EXPECT_EQ(0, prime_import(self->fd, dmabuf, &handle));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
}

TEST_HARNESS_MAIN
