/* Modules, which are shared objects. Their static variables are the kernels' shared memory, and the
 * symbol table tells where those lie. */
#include <dlfcn.h>
#include <link.h>

#include "parts.h"

enum { MOST_SHARED_BYTES = 48 << 10, MOST_ARRAYS = 100 };

struct CUmod_st {
    Object object;
    void *library;
    int array_count;
    struct {
        char symbol[200], *start;
        size_t bytes;
    } arrays[MOST_ARRAYS];
};

static void find_shared_arrays(Module module) {
    struct link_map *loaded;
    dlinfo(module->library, RTLD_DI_LINKMAP, &loaded);
    size_t bytes;
    char *file = read_file(loaded->l_name, &bytes);
    const Elf64_Ehdr *header = (void *)file;
    const Elf64_Shdr *sections = (void *)(file + header->e_shoff), *table = sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    const Elf64_Sym *symbols = (void *)(file + table->sh_offset);
    for (size_t k = 0; k < table->sh_size / sizeof *symbols; k++) {
        const char *name = file + sections[table->sh_link].sh_offset + symbols[k].st_name;
        if (strncmp(name, "_ZZ", 3) || sections[symbols[k].st_shndx].sh_type != SHT_NOBITS)
            continue;
        if (module->array_count == MOST_ARRAYS)
            abort();
        __auto_type array = &module->arrays[module->array_count++];
        snprintf(array->symbol, sizeof array->symbol, "%s", name);
        array->start = (char *)loaded->l_addr + symbols[k].st_value;
        array->bytes = symbols[k].st_size;
    }
    free(file);
}

static size_t shared_bytes(Module module, const char *kernel) {
    char prefix[200];
    const int length = snprintf(prefix, sizeof prefix, "_ZZ%zu%sE", strlen(kernel), kernel);
    size_t bytes = 0;
    for (int k = 0; k < module->array_count; k++)
        if (!strncmp(module->arrays[k].symbol, prefix, length))
            bytes += module->arrays[k].bytes;
    return bytes;
}

void spoil_shared_memory(Module module) {
    for (int k = 0; k < module->array_count; k++)
        memset(module->arrays[k].start, 0xff, module->arrays[k].bytes);
}

Status cuModuleLoadData(Module *module, const void *image) {
    CALL;
    int architecture, path;
    REQUIRE(image && sscanf(image, "sm_%d %n", &architecture, &path) == 1, INVALID_IMAGE);
    REQUIRE(architecture / 10 == numbers.architecture / 10 && architecture <= numbers.architecture,
            NO_BINARY_FOR_GPU);
    void *library = dlopen((const char *)image + path, RTLD_NOW);
    if (!library)
        return violation(INVALID_IMAGE, __func__, dlerror());
    *module = create(MODULE, sizeof **module), numbers.modules++;
    (*module)->library = library;
    find_shared_arrays(*module);
    return SUCCESS;
}

Status cuModuleUnload(Module module) {
    RELEASING_CALL;
    REQUIRE(owned(module, MODULE), INVALID_HANDLE);
    REQUIRE(!in_use(module), INVALID_VALUE);
    for (Object *object = objects, *next; object; object = next) {
        next = object->next;
        if (object->kind == FUNCTION && ((Function)object)->module == module)
            destroy(object);
    }
    dlclose(module->library);
    destroy(module), numbers.modules--;
    return failure;
}

Status cuModuleGetFunction(Function *function, Module module, const char *name) {
    CALL;
    REQUIRE(owned(module, MODULE), INVALID_HANDLE);
    void *kernel = dlsym(module->library, name);
    if (!kernel)
        return NOT_FOUND;
    REQUIRE(shared_bytes(module, name) <= MOST_SHARED_BYTES, INVALID_IMAGE);
    for (Object *object = objects; object; object = object->next) {
        const Function known = (Function)object;
        if (object->kind == FUNCTION && known->module == module && known->kernel == kernel)
            return *function = known, SUCCESS;
    }
    Function made = *function = create(FUNCTION, sizeof *made);
    made->module = module, made->kernel = kernel;
    made->registers = dlsym(module->library, "emulation_registers");
    snprintf(made->name, sizeof made->name, "%s", name);
    return SUCCESS;
}
