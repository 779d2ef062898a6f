#include "symbols/dwarf_names.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#define MAX_REFERENCES 8
#define MAX_SCOPES 32

static const char *string_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;

    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

static void append(char name[TEXT_MAX], const char *text)
{
    size_t length = strlen(name), added = strnlen(text, TEXT_MAX - 1 - length);

    memcpy(name + length, text, added);
    name[length + added] = '\0';
}

/* C has linkage names too, but those are private aliases such as __GI_read. */
static bool use_mangled_name(Dwarf_Die *die, char name[TEXT_MAX], char *signature)
{
    const char *mangled = string_of(die, DW_AT_linkage_name);

    if (!mangled)
        mangled = string_of(die, DW_AT_MIPS_linkage_name);
    if (!mangled || !name_is_mangled(mangled))
        return false;
    name[0] = '\0';
    append(name, mangled);
    name_demangle(name, signature);
    return true;
}

/* The entry that stands inside the function's namespace or class. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die next;

    for (int i = 0; i < MAX_REFERENCES; i++) {
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
        die = next;
    }
    return die;
}

/* Entries have no link to their parents, but a child lies between its parent and the next one. */
static bool descend_towards(Dwarf_Die *scope, Dwarf_Off target)
{
    Dwarf_Die child, next;

    if (dwarf_child(scope, &child) != 0)
        return false;
    while (dwarf_siblingof(&child, &next) == 0 && dwarf_dieoffset(&next) <= target)
        child = next;
    *scope = child;
    return dwarf_dieoffset(scope) < target;
}

static void append_scope(Dwarf_Die *scope, char name[TEXT_MAX])
{
    const char *own = string_of(scope, DW_AT_name);
    int tag = dwarf_tag(scope);

    if (tag == DW_TAG_lexical_block)
        return;
    if (tag != DW_TAG_subprogram || !use_mangled_name(scope, name, NULL))
        append(name, own ? own : tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}");
    append(name, "::");
}

void dwarf_function_name(Dwarf_Die *function, bool qualify, char name[TEXT_MAX],
                         char signature[TEXT_MAX])
{
    const char *own = string_of(function, DW_AT_name);

    name[0] = '\0';
    if (use_mangled_name(function, name, signature) || !own)
        return;
    if (qualify) {
        Dwarf_Die declaration = declaration_of(*function), scope;

        if (dwarf_diecu(&declaration, &scope, NULL, NULL))
            for (int i = 0;
                 i < MAX_SCOPES && descend_towards(&scope, dwarf_dieoffset(&declaration)); i++)
                append_scope(&scope, name);
    }
    append(name, own);

    /* Julia marks its inlined functions with a semicolon. */
    size_t length = strlen(name);
    if (length > 1 && name[length - 1] == ';')
        name[length - 1] = '\0';
}
