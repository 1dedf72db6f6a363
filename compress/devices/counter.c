/* A plugin for QEMU 7.2 that counts the guest's instructions. Debian ships no header for it, hence the prototypes. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ADD_U64 = 0, AARCH64_CLOSE = 57, COUNTER_DESCRIPTOR = 987654 };

size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *total, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t, uint64_t));

int qemu_plugin_version = 1;
static uint64_t total;
static char path[4096];

static void on_translation(uint64_t id __attribute__((unused)), void *block) {
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_U64, &total, qemu_plugin_tb_n_insns(block));
}

static void on_syscall(uint64_t id __attribute__((unused)), unsigned cpu __attribute__((unused)), int64_t number,
                       uint64_t first_argument) {
    FILE *file = number == AARCH64_CLOSE && first_argument == COUNTER_DESCRIPTOR ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%" PRIu64, total);
        fclose(file);
    }
}

/* Its one argument is out=PATH. */
int qemu_plugin_install(uint64_t id, const void *info __attribute__((unused)), int count, char **arguments) {
    if (count != 1 || strncmp(arguments[0], "out=", 4) != 0) return 1;
    snprintf(path, sizeof path, "%s", arguments[0] + 4);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    return 0;
}
