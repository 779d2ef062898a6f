# Embeds the pages' sources in the binary. Each list has a script after those that it imports.

PAGE_SHARED := dom address canvas format payload tree branches tooltip flame matching search table \
	shell states
PAGE_SCRIPTS_report := $(PAGE_SHARED) chains recording clock runs functions lanes annotations \
	timeline range view waits why panels report
PAGE_SCRIPTS_diff := $(PAGE_SHARED) diff

PAGE_FILES := $(addprefix $(BUILD)/generated/,report.html diff.html svg.js)
GENERATED += $(PAGE_FILES:=.inc)

# A file's bytes, as the items of a C array.
embed = mkdir -p $(@D) && od -An -v -tu1 $< | sed 's/[0-9]\+/&,/g' >$@

$(BUILD)/generated/report.html $(BUILD)/generated/diff.html: $(BUILD)/generated/%.html: \
		user/page/%.html $(wildcard $(addprefix user/page/*.,sh sed html css js))
	@mkdir -p $(@D)
	@sh user/page/bundle.sh $< $(PAGE_SCRIPTS_$*:%=user/page/%.js) >$@

$(BUILD)/generated/svg.js: user/page/matching.js user/page/svg.js user/page/join.sed
	@mkdir -p $(@D)
	@sed -f user/page/join.sed $(filter %.js,$^) >$@

$(PAGE_FILES:=.inc): %.inc: %
	@$(embed)
