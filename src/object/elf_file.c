#include "object/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "object/guarded_mapping.h"

static struct cursor bytes_in_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor whole = cursor_over(file->image, file->size, file->swap);
    cursor_seek(&whole, offset);
    return cursor_slice(&whole, size);
}

static void read_segments(struct elf_file *file)
{
    size_t count = 0;
    elf_getphdrnum(file->elf, &count);
    GElf_Phdr header;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, i, &header); i++)
        vec_push(&file->segments, (struct elf_segment){.type = header.p_type,
                                                       .flags = header.p_flags,
                                                       .address = header.p_vaddr,
                                                       .offset = header.p_offset,
                                                       .file_size = header.p_filesz,
                                                       .memory_size = header.p_memsz});
}

/* The size that a compressed section claims, or 0. Its name may be empty. */
static uint64_t unpacked_size_of(const struct elf_file *file, const struct elf_section *section)
{
    struct cursor stored = bytes_in_file(file, section->offset, section->size);
    if (section->flags & SHF_COMPRESSED) {
        cursor_skip(&stored, file->is_64_bit ? offsetof(Elf64_Chdr, ch_size)
                                             : offsetof(Elf32_Chdr, ch_size));
        return file->is_64_bit ? cursor_u64(&stored) : cursor_u32(&stored);
    }
    if (!text_starts_with(section->name, ".zdebug") && !strstr(section->name, "_.zdebug"))
        return 0;
    /* GNU's older form: "ZLIB", and a big-endian size. */
    cursor_skip(&stored, strlen("ZLIB"));
    stored.swap = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    return cursor_u64(&stored);
}

/* libelf and libdw unpack whatever they are told, so this is settled before they see a section. */
static bool unpacks_too_far(const struct elf_file *file)
{
    /* An image in memory may have been unpacked already. */
    uint64_t room = LIMIT_UNPACKED_ELF + (file->is_mapped ? file->size * LIMIT_ELF_RATIO : 0);
    vec_for_each (section, &file->sections)
        if (__builtin_sub_overflow(room, unpacked_size_of(file, section), &room))
            return true;
    return false;
}

/* False if they unpack too far. The table of their names may be compressed too. */
static bool read_sections(struct elf_file *file)
{
    size_t count = 0;
    size_t names = 0;
    elf_getshdrnum(file->elf, &count);
    elf_getshdrstrndx(file->elf, &names);
    GElf_Shdr header;
    for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(file->elf, i), &header); i++)
        vec_push(&file->sections, (struct elf_section){.name = "",
                                                       .type = header.sh_type,
                                                       .link = header.sh_link,
                                                       .flags = header.sh_flags,
                                                       .address = header.sh_addr,
                                                       .offset = header.sh_offset,
                                                       .size = header.sh_size,
                                                       .entry_size = header.sh_entsize,
                                                       .alignment = header.sh_addralign});
    if (unpacks_too_far(file))
        return false;
    for (size_t i = 0; i < file->sections.count && gelf_getshdr(elf_getscn(file->elf, i), &header);
         i++)
        file->sections.items[i].name = elf_strptr(file->elf, names, header.sh_name) ?: "";
    return !unpacks_too_far(file);
}

static void look_for_build_id(const struct elf_file *file, uint64_t offset, uint64_t size,
                              struct build_id *id)
{
    struct cursor notes = bytes_in_file(file, offset, size);
    if (!id->size)
        *id = build_id_from_notes(notes.start, cursor_left(&notes), file->swap);
}

static struct build_id read_build_id(const struct elf_file *file)
{
    struct build_id id = {0};
    vec_for_each (section, &file->sections)
        if (section->type == SHT_NOTE)
            look_for_build_id(file, section->offset, section->size, &id);
    vec_for_each (segment, &file->segments)
        if (segment->type == PT_NOTE)
            look_for_build_id(file, segment->offset, segment->file_size, &id);
    return id;
}

static uint64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

struct error *elf_error_too_large(const char *name)
{
    struct error *error =
        error_new("%s unpacks to more than %u MiB", name, LIMIT_UNPACKED_ELF >> 20);
    error->system_error = EFBIG;
    return error;
}

static struct error *read_headers(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->image, file->size);
    GElf_Ehdr header;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header))
        return error_new("%s is not an ELF file", file->name);
    file->type = header.e_type;
    file->machine = header.e_machine;
    file->entry = header.e_entry;
    file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    file->swap =
        (header.e_ident[EI_DATA] == ELFDATA2LSB) != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    read_segments(file);
    if (!read_sections(file))
        return elf_error_too_large(file->name);
    file->build_id = read_build_id(file);
    return NULL;
}

/* Takes over the image in `start`. */
static struct error *adopt(struct elf_file start, const char *name, struct elf_file **result)
{
    struct elf_file *file = xmalloc(sizeof *file);
    *file = start;
    file->name = xstrdup(name);
    struct error *error = read_headers(file);
    if (error)
        elf_file_destroy(file);
    else
        *result = file;
    return error;
}

struct error *elf_file_open_fd(int fd, const char *name, struct elf_file **file)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_system(errno, "cannot read %s", name);
    if (!S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf32_Ehdr))
        return error_new("%s is not an ELF file", name);
    struct elf_file start = {
        .image = guarded_map(fd, status.st_size, true),
        .size = status.st_size,
        .inode = status.st_ino,
        .modified_ns = modified_ns(&status),
        .is_mapped = true,
    };
    return start.image ? adopt(start, name, file) : error_system(errno, "cannot map %s", name);
}

struct error *elf_file_open(const char *path, struct elf_file **file)
{
    SCOPED_FD int fd = open_regular_file(path);
    return fd < 0 ? error_system(errno, "cannot open %s", path) : elf_file_open_fd(fd, path, file);
}

struct error *elf_file_open_memory(const void *image, size_t size, const char *name,
                                   struct elf_file **file)
{
    if (size < sizeof(Elf32_Ehdr))
        return error_new("%s is not an ELF file", name);
    return elf_file_adopt_memory(memcpy(xmalloc(size), image, size), size, name, file);
}

struct error *elf_file_adopt_memory(void *image, size_t size, const char *name,
                                    struct elf_file **file)
{
    return adopt((struct elf_file){.image = image, .size = size}, name, file);
}

void elf_file_load_section(struct elf_file *file, const struct elf_section *section,
                           const void *bytes)
{
    struct cursor content = bytes_in_file(file, section->offset, section->size);
    if (content.failed || file->is_mapped)
        return;
    /* Names point into the image, and must keep their ends. */
    vec_for_each (other, &file->sections)
        if (other->type == SHT_STRTAB && other->offset < section->offset + section->size &&
            section->offset < other->offset + other->size)
            return;
    memcpy((void *)content.start, bytes, section->size);
    vec_push(&file->segments,
             (struct elf_segment){.type = PT_LOAD,
                                  .flags = PF_R | (section->flags & SHF_EXECINSTR ? PF_X : 0),
                                  .address = section->address,
                                  .offset = section->offset,
                                  .file_size = section->size,
                                  .memory_size = section->size});
}

struct elf_file *elf_file_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct elf_file *file = NULL;
    /* Its section headers come last. */
    if (header)
        error_destroy(elf_file_open_memory(
            header, header->e_shoff + header->e_shnum * header->e_shentsize, "[vdso]", &file));
    return file;
}

struct elf_file *elf_file_open_matching(const char *path, const struct build_id *wanted)
{
    struct elf_file *file = NULL;
    error_destroy(elf_file_open(path, &file));
    if (!file || !wanted->size || build_id_equals(&file->build_id, wanted))
        return file;
    elf_file_destroy(file);
    return NULL;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->is_mapped)
        guarded_unmap(file->image, file->size);
    else
        free((void *)file->image);
    vec_deinit(&file->segments);
    vec_deinit(&file->sections);
    free(file->name);
    free(file);
}

bool elf_file_was_overwritten(const struct elf_file *file)
{
    if (file->build_id.size) {
        struct build_id now = read_build_id(file);
        return !build_id_equals(&now, &file->build_id);
    }
    struct stat status;
    return file->is_mapped && stat(file->name, &status) == 0 && status.st_ino == file->inode &&
           modified_ns(&status) != file->modified_ns;
}

void elf_file_release_pages(const struct elf_file *file)
{
    GElf_Ehdr header;
    if (!file->is_mapped || !gelf_getehdr(file->elf, &header))
        return;
    /* libelf writes to the section headers when it decompresses, so their pages must stay. */
    size_t size = MIN(header.e_shoff ?: file->size, file->size);
    madvise((void *)file->image, size - size % sysconf(_SC_PAGESIZE), MADV_DONTNEED);
}

const struct elf_segment *elf_file_segment_at_offset(const struct elf_file *file, uint64_t offset)
{
    const struct elf_segment *found = NULL;
    vec_for_each (segment, &file->segments) {
        if (segment->type != PT_LOAD || offset - segment->offset >= segment->file_size)
            continue;
        if (segment->flags & PF_X)
            return segment;
        found = segment;
    }
    return found;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    const struct elf_segment *segment = elf_file_segment_at_offset(file, offset);
    /* Variables that start as zero have no bytes in the file, but the first lie in its pages. */
    for (size_t i = 0; !segment && i < file->segments.count; i++) {
        const struct elf_segment *data = &file->segments.items[i];
        if (data->type == PT_LOAD && data->flags & PF_W &&
            offset - data->offset < data->memory_size)
            segment = data;
    }
    if (segment)
        *address = offset - segment->offset + segment->address;
    return segment;
}

static const struct elf_segment *segment_at(const struct elf_file *file, uint64_t address)
{
    vec_for_each (segment, &file->segments)
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

/* The first and the last page may also hold parts of other segments, as lld lays files out. */
bool elf_file_code_bias(const struct elf_file *file, uint64_t start, uint64_t end, uint64_t offset,
                        uint64_t *bias)
{
    uint64_t most = 0;
    vec_for_each (segment, &file->segments) {
        uint64_t from = MAX(offset, segment->offset);
        uint64_t to = MIN(offset + (end - start), segment->offset + segment->file_size);
        if (segment->type == PT_LOAD && segment->flags & PF_X && from < to && to - from > most) {
            most = to - from;
            *bias = start + (segment->offset - offset) - segment->address;
        }
    }
    return most;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (segment)
        *offset = address - segment->address + segment->offset;
    return segment;
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
    const struct elf_segment *segment = segment_at(file, address);
    if (!segment)
        return cursor_over(NULL, 0, file->swap);
    uint64_t skipped = address - segment->address;
    return bytes_in_file(file, segment->offset + skipped, segment->file_size - skipped);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    vec_for_each (section, &file->sections)
        if (section->type != SHT_NOBITS && section->size && text_equals(section->name, name))
            return section;
    return NULL;
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const struct elf_section *section)
{
    struct cursor none = cursor_over(NULL, 0, file->swap);
    if (!section || section->type == SHT_NOBITS)
        return none;
    if (!(section->flags & SHF_COMPRESSED))
        return bytes_in_file(file, section->offset, section->size);
    Elf_Scn *handle = elf_getscn(file->elf, section - file->sections.items);
    GElf_Shdr header;
    if (!gelf_getshdr(handle, &header) ||
        ((header.sh_flags & SHF_COMPRESSED) && elf_compress(handle, 0, 0) < 0))
        return none;
    const Elf_Data *data = elf_rawdata(handle, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size, file->swap) : none;
}
